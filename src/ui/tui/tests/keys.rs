//! What keys do, and what they must never do.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use serde_json::json;

use super::scene::Scene;
use crate::app::door::RequestStatus;
use crate::app::inspect;
use crate::ui::tui::bindings::BINDINGS;
use crate::ui::tui::page::Page;
use crate::ui::tui::task::{Change, Task};
use crate::ui::tui::update::{Effect, Message, update};

fn changes(effects: Vec<Effect>) -> Vec<Change> {
    let change = |effect| {
        if let Effect::Run(Task::Change(_, change)) = effect { Some(change) } else { None }
    };
    effects.into_iter().filter_map(change).collect()
}

fn selected(scene: &Scene) -> String {
    scene.cockpit.model.selected.clone().unwrap().id
}

fn hold(scene: &Scene, session: &str) {
    scene.agents.limit(session, "max_total_tokens = 1");
    scene.agents.knock(session);
}

#[test]
fn a_new_request_raises_the_count_and_leaves_the_selection() {
    let mut scene = Scene::busy();
    scene.press("/audit\r\u{1b}").shows("2 need you");
    hold(&scene, "docs");
    scene.cockpit.refresh().unwrap();
    assert_eq!(selected(scene.shows("3 need you")), "audit");
    assert_eq!(changes(scene.cockpit.effects_of('a')), []);
    scene.press("n").shows("migrate is held").press("n").shows("docs is held");
}

#[test]
fn only_a_request_that_was_drawn_is_decided() {
    let mut scene = Scene::busy();
    hold(&scene, "docs");
    scene.press("1").cockpit.effects_of('n');
    assert_eq!(changes(scene.cockpit.effects_of('a')), []);
    assert_eq!(changes(scene.press("3").cockpit.effects_of('a')), []);
    assert_eq!(changes(scene.resize(20, 5).cockpit.effects_of('a')), []);
    assert_eq!(update(&mut scene.resize(80, 24).cockpit.model, Message::Paste("a".into())), []);
    // A second press must not fall on the next in the queue.
    scene.press("aa").shows("2 need you");
    assert_eq!(scene.agents.0.store().pending_requests().unwrap()[0].session_id, "migrate");
}

#[test]
fn a_request_takes_another_limit_or_is_marked_a_false_alarm() {
    let mut scene = Scene::busy();
    scene.press("Alots\r").shows("✗").press("\u{1b}A90k\r").lacks("is held").shows("of 90");
    scene.agents.knock("flaky");
    scene.press("6nF");
    let latest = inspect::requests(&scene.agents.0, Some(1)).unwrap().remove(0).request;
    assert_eq!(
        (latest.status, latest.resolution.reason.as_deref()),
        (RequestStatus::Approved, Some("false alarm"))
    );
}

#[test]
fn a_read_only_cockpit_changes_nothing_on_any_page() {
    let mut scene = Scene::busy();
    scene.cockpit.model.is_read_only = true;
    for page in '1'..='9' {
        for key in BINDINGS
            .iter()
            .map(|it| it.keys[0])
            .filter(|key| key.len() == 1)
            .chain(["\r", "\t\t\r"])
        {
            scene.cockpit.model.overlay = None;
            scene.press(&page.to_string());
            let effects = key
                .chars()
                .chain("y\r".chars())
                .flat_map(|key| scene.cockpit.effects_of(key))
                .collect();
            assert_eq!(changes(effects), [], "{key} on {page}");
        }
    }
}

#[test]
fn a_session_is_paused_resumed_and_cancelled_only_once_confirmed() {
    let mut scene = Scene::busy();
    scene.agents.knock("docs");
    scene.press("/docs\rp").shows("‖ pausing").press("r").lacks("‖");
    scene.press("x\rn").lacks("■ cancel").press("xy").shows("■ cancel");
}

#[test]
fn a_flag_a_failure_and_a_hit_each_lead_to_their_event() {
    let mut scene = Scene::busy();
    let under_cursor = |scene: &Scene| {
        inspect::whole_event(&scene.agents.0, scene.cockpit.model.at.unwrap()).unwrap().unwrap()
    };
    assert_eq!(under_cursor(scene.press("4e")).event.summary(), "error: database is locked");
    assert_eq!(under_cursor(scene.press("1/flaky\r\tj\r")).event.session_id, "flaky");
    assert_eq!(scene.cockpit.model.page, Page::Chat);
    assert_eq!(
        under_cursor(scene.press("0問題\r\r").shows("問題ありません")).event.type_name(),
        "turn_end"
    );
}

#[test]
fn time_travel_shows_the_health_of_then_and_branches_from_the_checkpoint_before() {
    let mut scene = Scene::busy();
    scene.press("Tgjjj").shows("score 100").shows("No checkpoint yet");
    scene.press("Gkkkkkkkk").shows("Nearest checkpoint").press("by").shows("Branched");
    scene.press("\u{1b}1").shows("└ branch");
}

#[test]
fn a_call_unfolds_and_the_chat_follows_until_it_is_scrolled() {
    let mut scene = Scene::busy();
    scene
        .press("3gjjjj")
        .lacks("412 lines")
        .press("\r")
        .shows("412 lines")
        .press("\r")
        .lacks("412 lines");
    scene.agents.say("migrate", "response", json!({"text": "A late word"}));
    scene.resize(80, 16).press("m").press("m").lacks("A late word").press("G").shows("A late word");
}

#[test]
fn a_recurring_fault_is_decided() {
    let mut scene = Scene::busy();
    scene.agents.call(
        "docs",
        1,
        "Bash",
        json!({"command": "cargo test invoice"}),
        Some(Err("database is locked")),
    );
    scene.press("9\r").shows("Seen").press("d").shows("deferred");
}

#[test]
fn a_run_that_finishes_is_marked_until_it_is_opened_and_stays_seen() {
    let mut scene = Scene::busy();
    scene.agents.say("docs", "session_state", json!({"status": "completed"}));
    scene.press("m").shows("★ 1 finished").press("/docs\r51").lacks("★");
    let docs = scene.agents.0.store().find_session("docs").unwrap();
    assert!(!inspect::health(&scene.agents.0, docs.key).unwrap().is_unseen);
}

#[test]
fn n_goes_through_those_that_need_a_person_and_one_key_dismisses_one() {
    let mut scene = Scene::crowded();
    scene
        .shows("Keep it: as today")
        .press("n")
        .shows("Shall I open a pull request?")
        .lacks("Keep it");
    scene
        .press("n")
        .shows("Keep it")
        .press("X")
        .shows("1 needs you")
        .press("nX")
        .lacks("needs you");
}

#[test]
fn a_filter_is_exact_and_a_name_is_given() {
    let mut scene = Scene::crowded();
    scene
        .press("/agent:codex project:mobile-app\r")
        .shows("2 match")
        .shows("Task 07")
        .lacks("Task 04");
    scene.press("\u{1b}/is:asks\r").shows("1 match").press("Nshipping\r").shows("called shipping");
    assert_eq!(selected(&scene), scene.agents.0.store().find_session("shipping").unwrap().id);
    scene.press("\u{1b}/is:hled\r").shows("`hled` is not a state");
}

#[test]
fn words_are_found_within_a_conversation_and_turns_fold() {
    let mut scene = Scene::busy();
    scene.press("3/cents\r").shows("Match 3 of 3").press(",").shows("Match 2 of 3");
    scene
        .press("4")
        .shows("cargo test invoice")
        .press("t")
        .lacks("cargo test invoice")
        .press("t")
        .shows("cargo test invoice");
}

#[test]
fn a_tool_rule_is_removed_only_once_confirmed() {
    let mut scene = Scene::busy();
    scene.agents.limit("migrate", "deny = ['Bash(rm *)']");
    scene.press("7jjjjjjjj\rn").shows("tool rule").press("\ry").shows("Removed").lacks("tool rule");
}

#[test]
fn a_review_keeps_ticks_and_comments_and_steps_through_the_turns() {
    let mut scene = Scene::busy();
    scene.press("D").shows("+ cents: i64").press(" ").shows("1 of 1 done").press(" ").lacks("done");
    scene.press("c").shows("Go to a line first.");
    scene.press("\rGcUse u64\r").shows("you: Use u64").shows("1 comment to send");
    scene.press("[[").shows("turn 1 of 1").press("]").lacks("turn 1 of 1");
    scene.press("m").shows("It has no worktree that sb made");
    scene.press("M").shows("A budget is exceeded").lacks("you: Use u64");
}

#[test]
fn a_click_opens_a_tab_or_selects_a_row() {
    let mut scene = Scene::busy();
    let click = |scene: &mut Scene, words: &str| {
        let lines = scene.lines();
        let (row, column) = lines
            .iter()
            .zip(0..)
            .find_map(|(line, row)| Some((row, line[..line.find(words)?].chars().count() as u16)))
            .unwrap();
        let event = MouseEvent {
            kind: MouseEventKind::Down(MouseButton::Left),
            column,
            row,
            modifiers: KeyModifiers::NONE,
        };
        update(&mut scene.cockpit.model, Message::Mouse(event));
    };
    click(&mut scene, "Fix the flaky");
    click(&mut scene, "Chat");
    assert_eq!((&*selected(&scene), scene.cockpit.model.page), ("flaky", Page::Chat));
}

#[test]
fn a_policy_is_reset_only_once_confirmed() {
    Scene::busy()
        .press("7Un")
        .shows("30,900")
        .press("Uy")
        .shows("Reset the policy for session migrate")
        .lacks("30,900");
}

#[test]
fn no_request_is_decided_while_sessions_are_marked() {
    let mut scene = Scene::busy();
    scene.press(" ka").shows("decided one at a time");
    assert_eq!(scene.agents.0.store().pending_requests().unwrap().len(), 1);
}

#[test]
fn marked_sessions_are_dismissed_or_paused_together_and_the_rest_are_left() {
    let mut scene = Scene::crowded();
    scene.press("   ").shows("3 marked").press("X").lacks("need you").shows("Dismissed mobile-app");
    // The third wanted nothing, and so is still marked.
    scene.shows("Dismissed checkout-service").shows("1 marked").press("\u{1b}").lacks("marked");

    let mut scene = Scene::busy();
    scene.agents.knock("docs");
    scene.agents.start("more", "shop", "Add a coupon field");
    scene.agents.knock("more");
    scene.press("/is:working\r  ").shows("2 marked").press("p");
    for id in ["docs", "more"] {
        let key = scene.agents.0.store().find_session(id).unwrap().key;
        assert_eq!(inspect::health(&scene.agents.0, key).unwrap().status, crate::Status::Paused);
    }
}

#[test]
fn the_task_is_the_latest_real_request_and_the_fifth_pane_has_the_latest_exchange() {
    let mut scene = Scene::empty();
    let id = scene.agents.open(0, "hi");
    for (prompt, answer) in
        [("Rename the refund module", "Shall I commit?"), ("yes please", "Committed.")]
    {
        scene.agents.say(&id, "turn_start", json!({"text": prompt}));
        scene.agents.say(&id, "turn_end", json!({"text": answer}));
    }
    scene.resize(80, 24).press("11").shows("main").shows("Rename the refund");
    scene.shows("Latest exchange").shows("› yes please").lacks("Shall I commit?");
}

#[test]
fn what_a_and_d_will_do_stays_in_view_under_a_long_input() {
    let mut scene = Scene::crowded();
    scene.agents.limit("long", "ask = ['Bash']");
    scene.agents.start("long", "shop", "Run the long script");
    scene.agents.limit("long", "max_total_tokens = 1");
    scene.agents.call("long", 900, "Bash", json!({"command": "echo line\n".repeat(80)}), None);
    scene.agents.knock("long");
    scene.press("1g");
    for page in ["1", "6"] {
        scene.resize(80, 24).press(page).shows("a approve: raises").shows("d deny: ends the turn");
    }
}

#[test]
fn a_key_on_another_layout_moves_about_but_decides_nothing() {
    let mut scene = Scene::busy();
    assert_eq!(changes(scene.cockpit.effects_of('ф')), []);
    scene.shows("Switch to a Latin layout").press("оо");
    assert_eq!(selected(&scene), "flaky");
    scene.press("ש").shows("`ש` is not a key here").press("gxн").shows("Switch to a Latin layout");
}

#[test]
fn a_question_of_the_run_unfolds_and_a_refused_call_is_a_decision() {
    let mut scene = Scene::empty();
    scene.agents.start("job", "shop", "The first request of all");
    for number in 0..30 {
        scene.agents.say("job", "turn_start", json!({"text": format!("Request {number}")}));
    }
    scene.agents.call("job", 10, "Bash", json!({"command": "git push"}), None);
    scene.agents.say("job", "tool_outcome", json!({"name": "Bash", "status": "denied"}));
    scene
        .press("15")
        .shows("denied: Bash git push")
        .lacks("Request 12")
        .press("t")
        .shows("Request 12");
}

#[test]
fn spending_goes_from_a_week_to_a_day_to_one_sessions_cost_and_back() {
    let mut scene = Scene::busy();
    scene.agents.wait(60 * 86_400);
    scene
        .press("8")
        .shows("The week of 2026-05-11 $0.50")
        .press("jjjjj\r")
        .shows("Tue 2026-05-12 $0.50");
    scene.press("\r").shows("Context over time $0.31");
    scene
        .press("\u{1b}\u{1b}")
        .shows("The week of")
        .press("[")
        .shows("The week of 2026-05-04 $0.00");
    scene.press("P").shows("May 2026 $0.50");
}

#[test]
fn a_cap_that_is_typed_is_for_all_sessions_and_shows_in_the_header() {
    let mut scene = Scene::busy();
    scene.press("7jjjj\r0.6\r").shows("for all sessions").shows("$0.50 of $0.60 this week");
}

#[test]
fn the_cursor_keeps_its_place_when_its_file_leaves_the_review() {
    let mut scene = Scene::busy();
    for name in ["a.rs", "b.rs", "c.rs"] {
        let edit = json!({"file_path": name, "old_string": "old", "new_string": "new"});
        scene.agents.call("migrate", 1, "Edit", edit, Some(Ok("ok")));
    }
    let model = &mut scene.press("2jj").cockpit.model;
    let (ask, mut sheet) = model.sheets[&Page::Review].clone();
    sheet.panels[0].rows.remove(2);
    update(model, Message::Sheet(Page::Review, ask, Box::new(sheet)));
    assert_eq!(model.cursor(0), Some(2));
}

#[test]
fn a_search_shows_an_answer_without_its_markdown() {
    Scene::crowded().press("0rounded\r").shows("rounded twice, in share()").lacks("**").lacks("##");
}
