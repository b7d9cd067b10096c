<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="5" failures="2" errors="0" time="0.007645133">
    <testsuite name="cart.test.mjs" timestamp="2027-01-02T10:00:49.896Z" hostname="ci" tests="4" failures="1" errors="0" skipped="0" time="0.004307685">
        <testcase classname="cart.test.mjs" name="cart &gt; adds" time="0.001291356">
        </testcase>
        <testcase classname="cart.test.mjs" name="cart &gt; has a total" time="0.001793335">
            <failure message="wrong" type="Error">
Error: wrong
 ❯ cart.test.mjs:4:56
            </failure>
        </testcase>
        <testcase classname="cart.test.mjs" name="cart &gt; comes later" time="0.000104466">
        </testcase>
        <testcase classname="cart.test.mjs" name="is empty" time="0.000081021">
        </testcase>
    </testsuite>
    <testsuite name="tax.test.mjs" timestamp="2027-01-02T10:00:49.898Z" hostname="ci" tests="1" failures="1" errors="0" skipped="0" time="0.003337448">
        <testcase classname="tax.test.mjs" name="has a rate" time="0.002564735">
            <failure message="down" type="Error">
Error: down
 ❯ tax.test.mjs:2:53
            </failure>
        </testcase>
    </testsuite>
</testsuites>
