# Compiled, since it runs for every batch.
