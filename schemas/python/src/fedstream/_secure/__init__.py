"""A site's side of secure aggregation. docs/secure-protocol.md has the wire form."""
