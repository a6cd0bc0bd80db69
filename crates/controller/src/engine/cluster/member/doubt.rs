//! Whether our copy of a Machine can be trusted to overrule its Node.
//!
//! A Node that moves by itself has either drifted or been told by core of a Machine edit that we have yet to
//! see. Only reading the Machine tells which.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    /// Until a read begins, or the Node is found to need nothing.
    #[default]
    Doubted,
    /// Until the answer, or until the Node moves again.
    Reading,
    /// Until the Node moves.
    Trusted,
}

#[derive(Debug, Default)]
pub struct Doubt {
    state: State,
    /// Reads since the last write of the Node during which the Node moved again.
    overtaken_reads: u32,
}

impl Doubt {
    pub fn remains(&self) -> bool {
        self.state != State::Trusted
    }

    pub fn overtaken_reads(&self) -> u32 {
        self.overtaken_reads
    }

    pub fn node_moved(&mut self) {
        self.state = State::Doubted;
    }

    /// The Node agrees with our copy, so there is nothing to overrule.
    pub fn node_agrees(&mut self) {
        self.state = State::Trusted;
    }

    pub fn read_began(&mut self) {
        self.state = State::Reading;
    }

    pub fn read_succeeded(&mut self) {
        match self.state {
            State::Reading => self.state = State::Trusted,
            State::Doubted => self.overtaken_reads = self.overtaken_reads.saturating_add(1),
            State::Trusted => {}
        }
    }

    pub fn forget_overtaken_reads(&mut self) {
        self.overtaken_reads = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_ends_the_doubt_unless_the_node_moved_during_it() {
        let mut doubt = Doubt::default();
        assert!(doubt.remains());
        doubt.read_began();
        doubt.node_moved();
        doubt.read_succeeded();
        assert!(doubt.remains());
        assert_eq!(doubt.overtaken_reads(), 1);

        doubt.read_began();
        assert!(doubt.remains());
        doubt.read_succeeded();
        assert!(!doubt.remains());
    }
}
