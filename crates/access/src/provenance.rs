//! Who wrote the keys of each Node.
