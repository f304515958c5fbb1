//! The words that a tool's name may start with.

use toolrack_core::Spec;

const VERBS: &str = "\
    accept acknowledge activate add aggregate analyse analyze annotate answer append apply approve \
    archive ask assign attach audit authorise authorize backup begin block book browse build buy \
    calculate call cancel capture change check choose claim classify clean clear click clone close \
    collect combine comment commit compare compile complete compress compute configure confirm \
    connect convert copy count crawl create deactivate debug decode decrypt define delete deploy \
    describe detach detect diff disable disconnect discover divide download draft draw drop \
    duplicate echo edit embed enable encode encrypt end enqueue estimate evaluate execute expand \
    explain export extract fetch fill filter find finish flag follow forget fork format forward \
    generate get grant greet group hash hide identify import increment index ingest insert inspect \
    install invite invoke join label launch leave like link lint list load locate lock log look \
    lookup make map mark match measure merge migrate modify monitor move multiply navigate notify \
    open order parse patch pause pay pick pin ping place plan play plot poll post predict prepare \
    preview print process promote publish pull purge push put query queue rank rate read recall \
    receive recommend record redact refresh refund register reindex reject release reload remember \
    remove rename render reopen reorder replace reply report request reserve reset resize resolve \
    restart restore resume retrieve retry revert review revoke roll rotate run sample save say scan \
    schedule score scrape screen scroll search select sell send set share show sign simulate sleep \
    sort split start stop store stream submit subscribe subtract suggest sum summarise summarize \
    switch sync tag take test toggle trace track train transcribe transfer transform translate \
    trigger type unarchive unassign unblock undo uninstall unlink unlock unpin unsubscribe update \
    upgrade upload upsert use validate verify view vote wait watch write";

pub(super) fn is_verb(word: &str) -> bool {
    VERBS.split(' ').any(|verb| verb == word)
}

/// The first word of a function's name, after any prefix that `as` or a mount has added.
pub(super) fn of_function(function: &Spec) -> String {
    first_word(&function.name()[function.notes.prefix.len()..])
}

/// The first word of `get_stock`, `get-stock`, `getStock` or `GET_STOCK`, in lower case. What
/// comes before a `.` is a namespace, and does not count.
pub(super) fn first_word(name: &str) -> String {
    let name = name.rsplit('.').next().unwrap_or_default();
    let word = name.split(['_', '-']).next().unwrap_or_default();
    let mut pairs = word.as_bytes().windows(2);
    let hump = pairs.position(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    word[..hump.map_or(word.len(), |before| before + 1)].to_ascii_lowercase()
}
