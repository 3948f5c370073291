"""Reading the input dataset, and reading and writing the derivatives."""
