"""Fitting by EM: the pass over row blocks, the accelerated loop, and the models' steps."""
