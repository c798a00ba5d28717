"""The file layouts that users already hold, for `evirank init DATA`."""
