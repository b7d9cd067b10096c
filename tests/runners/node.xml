<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="cart" time="0.001818" disabled="0" errors="0" tests="3" failures="1" skipped="1" timestamp="2027-01-02T10:00:50.256Z" hostname="ci">
		<testcase name="adds" time="0.000544" classname="cart" file="/shop/node/cart.test.mjs"/>
		<testcase name="has a total" time="0.000183" classname="cart" file="/shop/node/cart.test.mjs" failure="wrong">
			<failure type="testCodeFailure" message="wrong">
Error [ERR_TEST_FAILURE]: wrong
    at async Promise.all (index 0) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: wrong
      at TestContext.&lt;anonymous> (file:///shop/node/cart.test.mjs:4:56)
      at Test.runInAsyncScope (node:async_hooks:226:14)
      at Test.run (node:internal/test_runner/test:1402:25)
      at Suite.processPendingSubtests (node:internal/test_runner/test:974:18)
      at Test.postRun (node:internal/test_runner/test:1542:19)
      at Test.run (node:internal/test_runner/test:1467:12)
      at async Promise.all (index 0)
      at async Suite.run (node:internal/test_runner/test:1905:7)
      at async startSubtestAfterBootstrap (node:internal/test_runner/harness:387:3)
}
			</failure>
		</testcase>
		<testcase name="comes later" time="0.000086" classname="cart" file="/shop/node/cart.test.mjs">
			<skipped type="skipped" message="true"/>
		</testcase>
	</testsuite>
	<testcase name="is empty" time="0.000091" classname="test" file="/shop/node/cart.test.mjs"/>
	<testcase name="has a rate" time="0.000876" classname="test" file="/shop/node/tax.test.mjs" failure="down">
		<failure type="testCodeFailure" message="down">
[Error [ERR_TEST_FAILURE]: down] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: down
      at TestContext.&lt;anonymous> (file:///shop/node/tax.test.mjs:2:53)
      at Test.runInAsyncScope (node:async_hooks:226:14)
      at Test.run (node:internal/test_runner/test:1402:25)
      at Test.start (node:internal/test_runner/test:1262:17)
      at startSubtestAfterBootstrap (node:internal/test_runner/harness:387:17)
}
		</failure>
	</testcase>
	<!-- tests 5 -->
	<!-- suites 1 -->
	<!-- pass 2 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 0 -->
	<!-- duration_ms 189.16003 -->
</testsuites>
