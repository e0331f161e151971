"""What the draws of an extreme-value model say of blocks and of peaks."""
