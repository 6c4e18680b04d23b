"""One module per file format. The only user of protobuf on the host."""
