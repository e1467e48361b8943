"""What a model is: units, and the machines and nets that are made of them."""
