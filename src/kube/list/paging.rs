//! How much to ask for next, and when a listing has gone on for too long.

use std::collections::HashSet;

use wherefore_model::Digest;
use wherefore_model::limits::{BeyondLimit, PAGE};

use crate::errors::foreign_answer;
use crate::http::Reply;

const LARGEST_PAGE_SIZE: usize = 500;
const MOST_OBJECTS: usize = 1_000_000;
/// A server may send fewer objects than were asked for, or none, but seldom does.
const MOST_SHORT_PAGES: usize = 1_000;

pub struct Paging {
    /// In objects.
    pub page_size: usize,
    pub continue_token: String,
    tokens: HashSet<Digest>,
    objects: usize,
    short_pages: usize,
}

impl Default for Paging {
    fn default() -> Self {
        let (continue_token, tokens) = Default::default();
        Self { page_size: LARGEST_PAGE_SIZE, continue_token, tokens, objects: 0, short_pages: 0 }
    }
}

impl Paging {
    /// A page was too large after this many objects. Returns whether asking for fewer can help.
    pub fn shrink(&mut self, objects: usize) -> bool {
        let can_help = (1..=self.page_size).contains(&objects) && self.page_size > 1;
        self.page_size = (objects / 2).max(1);
        can_help
    }

    /// A page has been read, and another follows.
    pub fn advance(&mut self, token: &str, objects: usize, bytes: usize) -> Reply<()> {
        // A cache that ignores the query would give the first page for ever.
        if !self.tokens.insert(Digest::of(token.as_bytes())) {
            return Err(foreign_answer());
        }
        self.continue_token = token.into();
        self.objects += objects;
        self.short_pages += usize::from(objects < self.page_size);
        BeyondLimit::check("a listing", self.objects, MOST_OBJECTS, "objects")?;
        BeyondLimit::check("a listing", self.short_pages, MOST_SHORT_PAGES, "pages that are not full")?;
        if bytes < PAGE.bytes / 16 {
            self.page_size = (2 * self.page_size).min(LARGEST_PAGE_SIZE);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_that_never_ends_is_given_up() {
        let pages_read = |token: fn(usize) -> usize, objects| {
            let mut paging = Paging::default();
            (0..).take_while(|page| paging.advance(&token(*page).to_string(), objects, 0).is_ok()).count()
        };
        assert_eq!(pages_read(|page| page % 3, 500), 3);
        assert_eq!(pages_read(|page| page, 0), MOST_SHORT_PAGES);
        assert_eq!(pages_read(|page| page, 500), MOST_OBJECTS / 500);
    }

    #[test]
    fn pages_shrink_for_large_objects_and_grow_again_unless_the_server_ignores_their_size() {
        let mut paging = Paging::default();
        assert!(paging.shrink(64));
        paging.advance("large", 32, 32 << 20).unwrap();
        assert_eq!(paging.page_size, 32);
        paging.advance("small", 32, 32 << 10).unwrap();
        assert_eq!(paging.page_size, 64);
        assert!(!paging.shrink(65));
    }
}
