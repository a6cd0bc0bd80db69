use capi_label_sync_e2e::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    Vec::new()
}
