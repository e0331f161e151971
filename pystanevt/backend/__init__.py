"""Everything that touches Stan: installing it, compiling programs and running them."""
