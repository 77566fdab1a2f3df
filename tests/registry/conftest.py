from tests.support.serdes import codec, registry, serdes  # noqa: F401
