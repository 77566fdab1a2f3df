# Compiled, so that Ctrl-C cannot strike between making a task and keeping hold of it.
