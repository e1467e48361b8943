"""Restricted Boltzmann machines. Pickles name these modules, so they do not move."""
