//! What the screen's thread does for one key, on each page: update, then draw at 200x60.

mod history;

use color_eyre::Result;
use criterion::Criterion;
use sb_cockpit::bench::Offscreen;

const PAGES: [&str; 9] =
    ["overview", "review", "chat", "traces", "run", "approvals", "policy", "spending", "quality"];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    history::write(folder.path(), 200)?;
    let mut cockpit = Offscreen::open(folder.path(), 200, 60)?;
    let mut criterion = Criterion::default().configure_from_args();
    for (name, key) in PAGES.into_iter().zip('1'..) {
        cockpit.press(key);
        cockpit.refresh()?;
        criterion.bench_function(name, |bencher| {
            bencher.iter(|| {
                cockpit.press(key);
                cockpit.draw()
            });
        });
    }
    Ok(())
}
