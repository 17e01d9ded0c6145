"""What two domains show with no kernel: each one's scale, class shares, and how far they differ."""
