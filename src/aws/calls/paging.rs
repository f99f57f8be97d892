//! Ends a listing that goes on for too long, or in circles.

use std::collections::HashSet;
use std::sync::Mutex;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::{
    BeforeDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextRef,
};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;
use wherefore_model::Digest;
use wherefore_model::limits::BeyondLimit;
use wherefore_model::provider::lock;

const MOST_PAGES: usize = 500;
const MOST_MEBIBYTES: usize = 128;
/// A page of fewer bytes has next to nothing.
const SHORT_PAGE: usize = 1 << 10;
const MOST_SHORT_PAGES: usize = 50;

/// For one listing.
#[derive(Debug, Default)]
pub struct Paging(Mutex<Pages>);

#[derive(Debug, Default)]
struct Pages {
    asked_for: HashSet<Digest>,
    bytes: usize,
    short: usize,
}

impl Paging {
    pub fn note_page(&self, bytes: usize) {
        let mut pages = lock(&self.0);
        pages.bytes += bytes;
        pages.short += usize::from(bytes < SHORT_PAGE);
    }

    /// `page` is the token of the next one, or a request that has it.
    pub fn check_next(&self, page: &[u8]) -> Result<(), BeyondLimit> {
        let mut pages = lock(&self.0);
        if !pages.asked_for.insert(Digest::of(page)) {
            return Err(BeyondLimit("a listing repeats its pages".into()));
        }
        BeyondLimit::check("a listing", pages.asked_for.len(), MOST_PAGES, "pages")?;
        BeyondLimit::check("a listing", pages.short, MOST_SHORT_PAGES, "pages that are nearly empty")?;
        BeyondLimit::check("a listing", pages.bytes.div_ceil(1 << 20), MOST_MEBIBYTES, "MiB")
    }
}

/// The SDK's paginators need `stop_on_duplicate_token(false)`, or they take a repeated token for the end.
impl Intercept for Paging {
    fn name(&self) -> &'static str {
        "Paging"
    }

    fn read_after_serialization(
        &self,
        call: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        Ok(self.check_next(call.request().body().bytes().unwrap_or_default())?)
    }

    fn read_before_deserialization(
        &self,
        attempt: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if attempt.response().status().is_success() {
            self.note_page(attempt.response().body().bytes().unwrap_or_default().len());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signed::fake::Fake;
    use crate::{eks, stacks};

    #[test]
    fn a_listing_that_never_ends_is_given_up() {
        let pages_read = |bytes| {
            let paging = Paging::default();
            let allowed = (0_u32..).take_while(|page| paging.check_next(&page.to_le_bytes()).is_ok());
            allowed.map(|_| paging.note_page(bytes)).fold(0, |pages, ()| pages + 1)
        };
        assert_eq!([100, 10_000, 16 << 20].map(pages_read), [MOST_SHORT_PAGES + 1, MOST_PAGES, 9]);
    }

    #[tokio::test]
    async fn a_repeated_token_is_not_the_end_of_the_stacks() {
        let page = "<DescribeStacksResponse><DescribeStacksResult><Stacks/><NextToken>same</NextToken>\
                    </DescribeStacksResult></DescribeStacksResponse>";
        let fake = Fake::answering(&[(200, page); 3]).await;
        let error = stacks::fetch_all(&fake.account).await.err().unwrap();
        assert_eq!(error.message, "cannot list stacks: beyond a limit: a listing repeats its pages");
        assert_eq!(fake.requests().len(), 2);
    }

    #[tokio::test]
    async fn an_answer_that_is_too_large_is_given_up_and_not_asked_for_again() {
        let (long, maps) = (" ".repeat(17 << 20), format!("[{}0]", r#"{"a":1},"#.repeat(300_000)));
        let fake = Fake::answering(&[(200, &long), (502, &long), (200, &maps)]).await;
        let errors = [
            (stacks::fetch_all(&fake.account).await.err(), "an answer is larger than 16 MiB"),
            (eks::list_nodegroups(&fake.account, "demo").await.err(), "an error is larger than 1 MiB"),
            (eks::list_nodegroups(&fake.account, "demo").await.err(), "an answer has more than 250000 maps"),
        ];
        for (error, problem) in errors {
            let message = error.unwrap().message;
            assert!(message.ends_with(problem), "{message}");
        }
        assert_eq!(fake.requests().len(), 3);
    }
}
