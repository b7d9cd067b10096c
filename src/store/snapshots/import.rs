//! Writes blobs and trees into the object store, through one `git fast-import`.
//!
//! We feed it, so a budget ends the feeding and git always finishes by itself. A git that is
//! killed would leave its half-written pack behind.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use super::Objects;
use super::entry::ObjectId;
use crate::error::{Error, Result};
use crate::model::changes::TreePath;

pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/// So many answers fit in a pipe, so that neither side waits for the other to read.
const ANSWERS_AT_ONCE: usize = 200;

pub struct Import {
    child: Child,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    blobs: usize,
    /// Those whose ids have been given out.
    answered: usize,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Store(format!("git could not store the snapshot: {cause}"))
}

fn quoted(path: &TreePath) -> Vec<u8> {
    let mut text = vec![b'"'];
    for byte in &path.0 {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', *byte]),
            b'\n' => text.extend(b"\\n"),
            _ => text.push(*byte),
        }
    }
    text.extend(b"\"\n");
    text
}

impl Import {
    /// With `is_durable`, all is on the disk when [`Self::finish`] returns.
    pub fn start(objects: &Objects, is_durable: bool) -> Result<Self> {
        objects.sweep();
        let sync = if is_durable { "core.fsync=committed" } else { "core.fsync=none" };
        let git = objects.git().with("-c", sync).with("-c", "core.fsyncMethod=batch");
        let mut command = git.command(&[
            "fast-import",
            "--quiet",
            "--done",
            "--depth=0",
            "--big-file-threshold=1m",
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(failed)?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (input, output) = pipes.ok_or_else(|| failed("it has no pipes"))?;
        Ok(Self {
            child,
            input: BufWriter::with_capacity(1 << 16, input),
            output: BufReader::new(output),
            blobs: 0,
            answered: 0,
        })
    }

    /// Stores `size` bytes. False if `content` had fewer, and the blob is of no use.
    pub fn blob(&mut self, size: u64, content: impl Read) -> Result<bool> {
        self.blobs += 1;
        writeln!(self.input, "blob\nmark :{}\ndata {size}", self.blobs).map_err(failed)?;
        let mut content = content.take(size);
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = content.read(&mut buffer) {
            self.input.write_all(&buffer[..count]).map_err(failed)?;
        }
        let missing = content.limit();
        std::io::copy(&mut std::io::repeat(0).take(missing), &mut self.input).map_err(failed)?;
        self.input.write_all(b"\n").map_err(failed)?;
        Ok(missing == 0)
    }

    /// The ids of the blobs since the last call, in order.
    pub fn ids(&mut self) -> Result<Vec<ObjectId>> {
        let mut ids = Vec::new();
        while self.answered < self.blobs {
            let marks = self.answered + 1..=self.blobs.min(self.answered + ANSWERS_AT_ONCE);
            for mark in marks.clone() {
                writeln!(self.input, "get-mark :{mark}").map_err(failed)?;
            }
            for mark in marks {
                ids.push(ObjectId::parse(&self.answer()?).ok_or_else(|| failed("it gave no id"))?);
                self.answered = mark;
            }
        }
        Ok(ids)
    }

    /// Stores the tree `base` without `removed` and with `added`, and returns its id.
    pub fn tree<'a>(
        &mut self,
        base: &str,
        removed: impl IntoIterator<Item = &'a TreePath>,
        added: impl IntoIterator<Item = (&'a TreePath, u32, String)>,
    ) -> Result<String> {
        let mut script = b"commit refs/import\ncommitter sb <> 0 +0000\ndata 0\n".to_vec();
        if !base.is_empty() && base != EMPTY_TREE {
            script.extend(format!("M 040000 {base} \"\"\n").bytes());
        }
        for path in removed {
            script.extend(b"D ");
            script.extend(quoted(path));
        }
        for (path, mode, id) in added {
            script.extend(format!("M {mode:o} {id} ").bytes());
            script.extend(quoted(path));
        }
        // The commit is only a means to a tree, and the reset keeps any ref from pointing to it.
        script.extend(b"ls \"\"\n\nreset refs/import\n\n");
        self.input.write_all(&script).map_err(failed)?;
        let answer = self.answer()?;
        let id = answer.strip_prefix("040000 tree ").and_then(|rest| rest.split('\t').next());
        Ok(id.unwrap_or(EMPTY_TREE).to_owned())
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        match self.input.flush().and_then(|()| self.output.read_line(&mut line)) {
            Ok(1..) => Ok(line),
            _ => Err(self.last_words()),
        }
    }

    fn last_words(&mut self) -> Error {
        let mut said = String::new();
        if let Some(mut errors) = self.child.stderr.take() {
            let _ = errors.read_to_string(&mut said);
        }
        failed(said.lines().next().unwrap_or("it ended early"))
    }

    pub fn finish(mut self) -> Result<()> {
        self.input.write_all(b"done\n").and_then(|()| self.input.flush()).map_err(failed)?;
        match self.child.wait() {
            Ok(status) if status.success() => Ok(()),
            _ => Err(self.last_words()),
        }
    }
}

impl Drop for Import {
    /// After a fault. What it leaves is swept up by a later import.
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
