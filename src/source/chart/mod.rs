//! What applying a chart takes beyond its render: generated values stay, and a release is taken over as it is.

mod earlier;
mod generated;
mod takeover;
pub(crate) mod texts;

use wherefore_engine::Handle;
use wherefore_model::request::{ApplyRequest, SecondRender};
use wherefore_model::{Actor, Result};

use self::earlier::Earlier;
pub(crate) use self::earlier::{id_of, stands_for};
use crate::set_account::SetAccount;
use crate::trace::Field;

#[derive(Default)]
pub struct Remarks {
    pub notes: Vec<String>,
    /// Why it must wait for a person.
    pub holds: Vec<String>,
    /// Further ways out of those, besides accepting.
    pub hints: Vec<String>,
    /// The fields that keep their values since only stand-ins are known, each with its name.
    pub(crate) not_planned: Vec<(String, Field)>,
}

/// `stand_ins` is a render with other stand-ins, if the request has any in the place of encrypted values.
pub async fn settle(
    engine: &Handle,
    request: &mut ApplyRequest,
    stand_ins: Vec<SecondRender>,
    actor: &Actor,
) -> Result<Remarks> {
    let (chart, second_render) = (request.options.chart.take(), std::mem::take(&mut request.second_render));
    let (mut remarks, regenerate) = (Remarks::default(), chart.iter().flat_map(|chart| &chart.regenerate));
    let regenerate = Vec::from_iter(regenerate.cloned());
    let account = SetAccount::of(engine, request).await?;
    if let Some(account) = &account {
        account.refuse_unwritable(request).await?;
    }
    if !(second_render.is_empty() && stand_ins.is_empty() && regenerate.is_empty()) {
        let earlier = Earlier::of(engine, request, account.as_ref()).await?;
        generated::keep(request, &earlier, [second_render, stand_ins], &regenerate, &mut remarks).await?;
    }
    if let Some(chart) = chart.as_ref().filter(|_| request.options.adopt) {
        takeover::check(engine, request, &chart.release, (actor, account.as_ref()), &mut remarks).await?;
    }
    if chart.is_some_and(|chart| chart.accept) {
        remarks.holds.clear();
    }
    Ok(remarks)
}
