<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="5" failures="2" errors="0" uuid="a0729c33-1207-4d94-ab82-221dcab00fc9" timestamp="2027-01-02T10:00:48.785+00:00" time="0.018">
    <testsuite name="shop" tests="3" disabled="0" errors="0" failures="1">
        <testcase name="tests::later" classname="shop" timestamp="2027-01-02T10:00:48.785+00:00" time="0.004">
        </testcase>
        <testcase name="tests::adds" classname="shop" timestamp="2027-01-02T10:00:48.785+00:00" time="0.006">
        </testcase>
        <testcase name="tests::total" classname="shop" timestamp="2027-01-02T10:00:48.789+00:00" time="0.004">
            <failure message="thread &apos;tests::total&apos; (20120) panicked at src/lib.rs:8:26" type="test failure with exit code 101">thread &apos;tests::total&apos; (20120) panicked at src/lib.rs:8:26:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2027-01-02T10:00:48.794+00:00" time="0.004" message="thread &apos;tests::total&apos; (20124) panicked at src/lib.rs:8:26" type="test failure with exit code 101">thread &apos;tests::total&apos; (20124) panicked at src/lib.rs:8:26:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test tests::total ... FAILED

failures:

failures:
    tests::total

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;tests::total&apos; (20124) panicked at src/lib.rs:8:26:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test tests::total ... FAILED

failures:

failures:
    tests::total

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;tests::total&apos; (20120) panicked at src/lib.rs:8:26:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
    <testsuite name="shop::tax" tests="2" disabled="0" errors="0" failures="1">
        <testcase name="empty" classname="shop::tax" timestamp="2027-01-02T10:00:48.791+00:00" time="0.004">
        </testcase>
        <testcase name="rate" classname="shop::tax" timestamp="2027-01-02T10:00:48.795+00:00" time="0.004">
            <failure message="thread &apos;rate&apos; (20125) panicked at tests/tax.rs:1:21" type="test failure with exit code 101">thread &apos;rate&apos; (20125) panicked at tests/tax.rs:1:21:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2027-01-02T10:00:48.800+00:00" time="0.004" message="thread &apos;rate&apos; (20127) panicked at tests/tax.rs:1:21" type="test failure with exit code 101">thread &apos;rate&apos; (20127) panicked at tests/tax.rs:1:21:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test rate ... FAILED

failures:

failures:
    rate

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;rate&apos; (20127) panicked at tests/tax.rs:1:21:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test rate ... FAILED

failures:

failures:
    rate

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;rate&apos; (20125) panicked at tests/tax.rs:1:21:
assertion failed: std::env::var(&quot;BAD&quot;).is_err()
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
</testsuites>
