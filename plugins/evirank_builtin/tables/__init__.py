"""From a file or a DataFrame to labels and numbers, for every reader."""
