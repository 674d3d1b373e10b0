"""The transport that speaks HTTP to a gateway."""
