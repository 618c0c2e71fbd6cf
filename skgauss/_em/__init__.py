"""EM: the loop, the dense steps and their priors."""
