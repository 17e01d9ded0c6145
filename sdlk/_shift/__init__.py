"""What two domains show with no kernel: each one's scale, class priors, and how far they differ."""
