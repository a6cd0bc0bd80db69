//! Writing a Machine with no resourceVersion, which one with a busy status would never match.

use capi_label_sync_api::view::Machine;
use capi_label_sync_plan::{Kind, MachineChange};
use kube::api::{DynamicObject, Patch};

use crate::error::of_tested_write;
use crate::seen::Raw;
use crate::tested::{self, Disown};
use crate::{Error, Failure, Management, patch};

impl Management {
    /// As [`Self::write_machine`], and it fails only if more than the status has changed since `planned`. It
    /// takes up to three requests.
    #[doc(hidden)]
    pub async fn write_machine_checked(
        &self,
        planned: &Machine,
        change: &MachineChange,
        disown: Disown<'_>,
    ) -> Result<Machine, Error> {
        let resource = self.resource(&Kind::Machine).await?.ok_or(Failure::NotFound)?;
        let api = self.api::<false>(&resource, Some(&planned.meta.namespace));
        let name = planned.meta.name.as_str();
        let as_machine = |raw: &Raw| raw.decode::<Machine>().ok_or(Failure::Undecodable);

        let live = api.get(name).await?;
        if !as_machine(&live)?.same_but_for_status(planned) {
            return Err(Failure::Conflict.into());
        }
        let live: DynamicObject = live.decode().ok_or(Failure::Undecodable)?;
        let values = Patch::<()>::Json(tested::machine(&live.metadata, change, disown));
        let written = api.patch(name, &patch::params(), &values).await.map_err(of_tested_write)?;
        let Some(claim) = patch::machine_claim(&resource, &planned.meta, change) else {
            return Ok(as_machine(&written)?);
        };
        match api.patch(name, &patch::params(), &claim).await.map_err(Error::from) {
            Ok(claimed) => Ok(as_machine(&claimed)?),
            // The values are there, and the next plan sees what is still to claim.
            Err(error) if error.failure.is_race() => Ok(as_machine(&written)?),
            Err(error) => Err(error),
        }
    }
}
