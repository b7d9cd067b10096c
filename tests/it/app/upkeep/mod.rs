//! Keeping the store whole, small and private, whatever befalls it.

mod faults;
mod formats;
mod limits;
mod privacy;
mod prune;

use crate::support::Sandbox;

/// Whether any file in the state folder has `text` in it, compressed bodies and indexed words included.
fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    let files = walkdir::WalkDir::new(sandbox.state_dir()).into_iter().flatten();
    let mut contents: Vec<_> = files.filter_map(|file| std::fs::read(file.path()).ok()).collect();
    if sandbox.state_dir().join("content.db").exists() {
        let content = rusqlite::Connection::open(sandbox.state_dir().join("content.db")).unwrap();
        let mut bodies = content.prepare("SELECT data FROM bodies").unwrap();
        let bodies = bodies.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        contents.extend(bodies.map(|body| zstd::decode_all(&body.unwrap()[..]).unwrap()));
        // The search index keeps only the part of a word that differs from the word before.
        for index in ["event_words", "body_words"] {
            content
                .execute(
                    &format!(
                        "CREATE VIRTUAL TABLE temp.{index}_list USING fts5vocab(main, {index}, row)"
                    ),
                    [],
                )
                .unwrap();
            let mut words = content.prepare(&format!("SELECT term FROM {index}_list")).unwrap();
            contents.extend(
                words
                    .query_map([], |row| row.get::<_, String>(0))
                    .unwrap()
                    .map(|word| word.unwrap().into_bytes()),
            );
        }
    }
    contents.iter().any(|bytes| {
        memchr::memmem::find(&bytes.to_ascii_lowercase(), text.to_lowercase().as_bytes()).is_some()
    })
}
