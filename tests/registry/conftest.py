from tests.support.serdes import codec, real_registry, registry, serdes  # noqa: F401
