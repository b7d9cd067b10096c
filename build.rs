//! Packs the program's relocations where the system can load that. Unpacked, they are 800 kB that
//! every hook call reads.

use std::env::var;
use std::process::Command;

/// The first glibc that loads packed relocations.
const FIRST_GLIBC: (u32, u32) = (2, 36);

fn own_glibc() -> Option<(u32, u32)> {
    let printed = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let printed = String::from_utf8(printed).ok()?;
    let mut numbers = printed.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A linker of the builder's choosing, as the package has, may be for an older system.
    let is_for_this_system = var("TARGET") == var("HOST") && var("RUSTC_LINKER").is_err();
    let is_glibc = var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu"));
    if is_for_this_system && is_glibc && own_glibc() >= Some(FIRST_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
