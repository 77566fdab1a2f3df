# Compiled, so that no other thread, and no Ctrl-C, comes between two steps of a method.
