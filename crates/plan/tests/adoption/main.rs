//! What `import` takes over, what it leaves, and how its policy selects.

#![cfg(test)]

mod keys;
mod selection;
mod unread;
mod world;
