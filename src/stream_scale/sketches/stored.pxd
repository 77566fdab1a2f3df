# Compiled, since loading a snapshot checks every number in it.
