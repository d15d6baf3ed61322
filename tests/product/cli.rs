//! Studies, flags, exit codes and the files that the command writes.
