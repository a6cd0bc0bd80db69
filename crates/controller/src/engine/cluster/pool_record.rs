//! A pool's record, as far as its instances may rely on it.

use capi_label_sync_api::record::{Record, RecordError};
use capi_label_sync_plan::surviving_entries;

pub struct PoolRecord {
    /// As the report last had it. It outlives a deleted report, and goes into the next.
    stored: Result<Record, RecordError>,
    /// What a write that is under way will leave of it, if that write drops an entry.
    shrinking_to: Option<Record>,
}

impl PoolRecord {
    pub fn new(stored: Result<Record, RecordError>) -> Self {
        Self { stored, shrinking_to: None }
    }

    pub fn reliable(&self) -> Result<&Record, RecordError> {
        let stored = self.stored.as_ref().map_err(|cause| *cause)?;
        Ok(self.shrinking_to.as_ref().unwrap_or(stored))
    }

    /// `stored` is `None` when the report was deleted. Says whether the instances must be planned again.
    pub fn take(&mut self, stored: Option<Result<Record, RecordError>>) -> bool {
        let record = stored.unwrap_or_else(|| Ok(self.stored.clone().unwrap_or_default()));
        let is_news = record != self.stored;
        self.stored = record;
        is_news
    }

    pub fn start_write(&mut self, sent: &Record) {
        if let Ok(stored) = &self.stored {
            self.shrinking_to = Some(surviving_entries(stored, sent)).filter(|left| left != stored);
        }
    }

    /// Says whether the instances must be planned again.
    pub fn end_write(&mut self) -> bool {
        self.shrinking_to.take().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(keys: &[&str]) -> Record {
        let entries: Vec<_> = keys.iter().map(|key| format!(r#""{key}":{{"from":"Group"}}"#)).collect();
        Record::parse(Some(&format!(r#"{{"version":1,"labels":{{{}}}}}"#, entries.join(",")))).unwrap()
    }

    #[test]
    fn it_outlives_its_report_unless_it_was_unreadable() {
        let mut pool = PoolRecord::new(Ok(Record::default()));
        assert!(pool.take(Some(Ok(record(&["a"])))));
        assert!(!pool.take(None));
        assert_eq!(pool.reliable(), Ok(&record(&["a"])));

        pool.take(Some(Err(RecordError::Corrupt)));
        assert!(pool.take(None));
        assert_eq!(pool.reliable(), Ok(&Record::default()));
    }

    #[test]
    fn during_a_write_only_what_is_recorded_before_and_after_it_counts() {
        let mut pool = PoolRecord::new(Ok(record(&["dropped", "kept"])));
        pool.start_write(&record(&["kept", "added"]));
        assert_eq!(pool.reliable(), Ok(&record(&["kept"])));
        assert!(pool.end_write());
        assert_eq!(pool.reliable(), Ok(&record(&["dropped", "kept"])), "until the report says otherwise");

        pool.start_write(&record(&["dropped", "kept", "added"]));
        assert!(!pool.end_write());
    }
}
