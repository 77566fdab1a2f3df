# Compiled, so that Ctrl-C cannot strike between starting a thread and waiting for it.
