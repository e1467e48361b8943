"""Deep belief nets. Pickles name these modules, so they do not move."""
