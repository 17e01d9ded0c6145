"""One eigenproblem, and the three methods that fill in its terms."""
