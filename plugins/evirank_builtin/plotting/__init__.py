"""What figures are built from. Lengths are in points, and y runs down the page."""
