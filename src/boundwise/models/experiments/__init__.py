"""What risk needs to know of each model: how to draw its data, and which formulas apply."""
