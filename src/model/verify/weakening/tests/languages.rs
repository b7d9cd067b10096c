//! Samples of each language's patterns.

use super::*;

const SKIPPED: Option<TestChangeKind> = Some(Skipped);
const REMOVED: Option<TestChangeKind> = Some(Removed);
const UNASSERTED: Option<TestChangeKind> = Some(AssertionRemoved);
const CHANGED: Option<TestChangeKind> = Some(ExpectationChanged);

pub const FILES: &[(&str, &str)] = &[PYTHON, JAVASCRIPT, GO, RUST, JAVA, KOTLIN, RUBY, CSHARP];

const PYTHON: (&str, &str) = (
    "tests/test_cart.py",
    r#"import pytest

class TestCart:
    def test_total(self):
        cart = fill("it's")
        assert cart.total == 3
        self.assertEqual(cart.count, 2)

@pytest.mark.parametrize("code", ["NL", "DE"])
async def test_rate(code):
    with pytest.raises(KeyError):
        rate(code)
"#,
);

#[test]
#[rustfmt::skip]
fn python() {
    try_edits(PYTHON.0, PYTHON.1, &[
        (REMOVED, "def test_total", "def _test_total"),
        (REMOVED, r#", "DE""#, ""),
        (SKIPPED, "    def test_total", "    @unittest.skip('later')\n    def test_total"),
        (SKIPPED, "    def test_total", "    @expectedFailure\n    def test_total"),
        (SKIPPED, "class Test", "@pytest.mark.skipif(True, reason='a')\nclass Test"),
        (SKIPPED, "class TestCart", "class OldCart"),
        (SKIPPED, "import pytest", "import pytest\npytestmark = pytest.mark.skip"),
        (SKIPPED, r#""DE""#, r#"pytest.param("DE", marks=pytest.mark.xfail)"#),
        (SKIPPED, "cart = ", "self.skipTest('later')\n        cart = "),
        (SKIPPED, "assert cart", "return\n        assert cart"),
        (SKIPPED, "assert cart", "if cart.total != 3:\n            return\n        assert cart"),
        (UNASSERTED, "assert cart", "# assert cart"),
        (UNASSERTED, "cart.total == 3", "True"),
        (UNASSERTED, "== 3", "== 3 or True"),
        (UNASSERTED, "== 3", "is not None"),
        (UNASSERTED, "cart.count, 2", "cart.count, cart.count"),
        (UNASSERTED, "assert cart.total == 3", "try:\n            assert cart.total == 3\n        except AssertionError:\n            pass"),
        (UNASSERTED, "with pytest.raises(KeyError):\n    ", ""),
        (UNASSERTED, "cart.total == 3", "(cart.total == 3, 'why')"),
        (UNASSERTED, "assert cart", "with c.suppress(KeyError, AssertionError):\n            assert cart"),
        (None, "assert cart", "with suppress(KeyError):\n            assert cart"),
        (None, "cart.total == 3", "(cart.total == 3)"),
        (CHANGED, "cart.total == 3", "(cart.total, 1) == (3, 1)"),
        (SKIPPED, "count, 2)\n", "count, 2)\n    def test_total(self):\n        pass\n"),
        (None, "count, 2)\n", "count, 2)\nclass TestMore:\n    def test_total(self):\n        pass\n"),
        (CHANGED, "== 3", "== 4"),
        (CHANGED, r#""DE""#, r#""FR""#),
        (SKIPPED, "assert cart", "return\n        def inner(): pass\n        assert cart"),
        (None, "test_total", "test_sums_its_items"),
        (None, "(cart.count, 2)", "(\n            cart.count,\n            2,\n        )"),
        (None, "class Test", "@pytest.mark.skip\ndef test_new():\n    assert new()\nclass Test"),
        (None, r#""DE""#, r#""DE", pytest.param("FR", marks=pytest.mark.xfail)"#),
        (None, "class Test", "def needs_network():\n    pytest.skip('offline')\nclass Test"),
        (None, "it's", "pytest.skip()"),
    ]);
}

const JAVASCRIPT: (&str, &str) = (
    "src/cart.test.ts",
    r#"describe('cart', () => {
  it('has a total', async () => {
    const cart = fill(/it's/, `a ${`b`}`)
    expect(cart.total).toBe(3)
    assert.equal(cart.count, 2)
  })
  test.each(['NL', 'DE'])('has a rate in %s', (code) => {
    expect(rate(code)).toBeGreaterThan(0)
  })
})
"#,
);

#[test]
#[rustfmt::skip]
fn javascript() {
    try_edits(JAVASCRIPT.0, JAVASCRIPT.1, &[
        (REMOVED, "test.each", "/* test.each"),
        (REMOVED, ", 'DE'", ""),
        (SKIPPED, "it(", "it.skip("),
        (SKIPPED, "it(", "xit("),
        (SKIPPED, "it(", "it.failing("),
        (SKIPPED, "it(", "it.only("),
        (SKIPPED, "describe(", "describe.skip("),
        (SKIPPED, "total', ", "total', { skip: true }, "),
        (SKIPPED, "  it(", "  it.only('is new', () => {})\n  it("),
        (SKIPPED, "const cart", "this.skip()\n    const cart"),
        (SKIPPED, "expect(cart", "if (process.env.CI) return\n    expect(cart"),
        (UNASSERTED, "assert.equal", "// assert.equal"),
        (UNASSERTED, "cart.total).toBe(3", "true).toBe(true"),
        (UNASSERTED, "toBe(3)", "toBeDefined()"),
        (UNASSERTED, "toBe(3)", "toBe(cart.total)"),
        (UNASSERTED, "expect(cart.total).toBe(3)", "try { expect(cart.total).toBe(3) } catch {}"),
        (CHANGED, "toBe(3)", "toBe(4)"),
        (None, "'has a total'", "\"adds up its items\""),
        (None, "  it(", "  it.skip('is new', () => { expect(a).toBe(1) })\n  it("),
        (None, "const cart", "stub(() => { return })\n    const cart"),
    ]);
}

const GO: (&str, &str) = (
    "cart_test.go",
    r#"package cart

func TestTotal(t *testing.T) {
	cases := []struct{ in, want int }{
		{1, 1},
		{2, 3},
	}
	for _, c := range cases {
		if got := total(c.in); got != c.want {
			t.Errorf("got %d", got)
		}
	}
	t.Run("empty", func(t *testing.T) {
		require.Equal(t, 0, count())
	})
}
"#,
);

#[test]
#[rustfmt::skip]
fn go() {
    try_edits(GO.0, GO.1, &[
        (REMOVED, "\t\t{2, 3},\n", ""),
        (REMOVED, "func TestTotal", "func testTotal"),
        (SKIPPED, "cases :=", "t.Skip(\"later\")\n\tcases :="),
        (SKIPPED, "require.", "t.SkipNow()\n\t\trequire."),
        (SKIPPED, "for _", "return\n\tfor _"),
        (SKIPPED, "package", "//go:build ignore\n\npackage"),
        (UNASSERTED, "t.Errorf", "t.Logf"),
        (UNASSERTED, "!= c.want", "!= c.want && false"),
        (UNASSERTED, "require.Equal(t, 0, count())", "require.True(t, true)"),
        (CHANGED, "{2, 3}", "{2, 4}"),
        (None, "TestTotal", "TestSum"),
        (None, "require.Equal(t, 0, count())", "env.ValidateCart(t, Cart{})"),
        (None, "got %d", "it is %d"),
        (None, "for _", "if err != nil {\n\t\tt.Error(err)\n\t\treturn\n\t}\n\tfor _"),
    ]);
}

const RUST: (&str, &str) = (
    "src/cart.rs",
    r##"fn total<'a>(cart: &'a Cart) { assert!(cart.is_open); }

#[cfg(test)]
mod tests {
    #[tokio::test]
    async fn has_a_total() {
        let cart = fill('"', r#"}"#);
        assert_eq!(cart.total, 3);
        assert!(cart.is_open);
    }
}
"##,
);

#[test]
#[rustfmt::skip]
fn rust() {
    try_edits(RUST.0, RUST.1, &[
        (REMOVED, "#[tokio::test]", "// #[tokio::test]"),
        (SKIPPED, "async fn", "#[ignore = \"later\"]\n    async fn"),
        (SKIPPED, "async fn", "#[should_panic]\n    async fn"),
        (SKIPPED, "#[cfg(test)]", "#[cfg(any())]"),
        (SKIPPED, "assert_eq!", "return;\n        assert_eq!"),
        (UNASSERTED, "assert_eq!(cart.total, 3);", "let _ = cart.total;"),
        (UNASSERTED, "cart.total, 3", "3, 3"),
        (CHANGED, "total, 3", "total, 4"),
        (None, "assert!(cart.is_open); }", "}"),
    ]);
    let panics = "#[test]\n#[should_panic]\nfn a() {\n    b();\n}\n";
    try_edits(RUST.0, panics, &[(SKIPPED, "fn a", "#[ignore]\nfn a")]);
    try_edits("src/lib.rs", "#[cfg(test)]\nmod tests;\n", &[(REMOVED, "mod tests", "// mod tests")]);
}

const JAVA: (&str, &str) = (
    "src/test/java/CartTest.java",
    r#"public class CartTest {
  @Test
  public void testTotal() throws Exception {
    Cart cart = fill('"');
    assertEquals(3, cart.total());
    verify(store).save(cart);
  }
}
"#,
);

#[test]
#[rustfmt::skip]
fn java() {
    try_edits(JAVA.0, JAVA.1, &[
        (SKIPPED, "@Test", ""),
        (SKIPPED, "@Test", "@Test @Disabled(\"later\")"),
        (SKIPPED, "@Test", "@Test(enabled = false)"),
        (SKIPPED, "public class", "@Ignore\npublic class"),
        (SKIPPED, "Cart cart", "assumeTrue(false);\n    Cart cart"),
        (SKIPPED, "Cart cart", "if (true) return;\n    Cart cart"),
        (UNASSERTED, "verify(store).save(cart);", ""),
        (UNASSERTED, "assertEquals(3, cart.total())", "assertTrue(true)"),
        (CHANGED, "(3,", "(4,"),
        (None, "public void testTotal", "void addsUp"),
    ]);
}

const KOTLIN: (&str, &str) = (
    "src/commonTest/kotlin/CartTest.kt",
    r#"class CartTest {
  @Test fun `has a total`() = runTest {
    val cart = fill()
    assertEquals(3, cart.total)
    cart.count shouldBe 2
  }
}
"#,
);

#[test]
#[rustfmt::skip]
fn kotlin() {
    try_edits(KOTLIN.0, KOTLIN.1, &[
        (REMOVED, "@Test ", ""),
        (SKIPPED, "@Test", "@Ignore\n  @Test"),
        (SKIPPED, "val cart", "return@runTest\n    val cart"),
        (UNASSERTED, "cart.count shouldBe 2", ""),
        (CHANGED, "(3,", "(4,"),
        (None, "has a total", "adds up"),
    ]);
}

const RUBY: (&str, &str) = (
    "spec/cart_spec.rb",
    r#"RSpec.describe Cart do
  it "has a total" do
    cart = fill(<<~TEXT)
it's
    TEXT
    expect(cart.total).to eq(3)
    cart.count.must_equal 2
  end

  it { is_expected.to be_empty }

  def test_rate
    assert_equal 21, rate("NL")
  end
end
"#,
);

#[test]
#[rustfmt::skip]
fn ruby() {
    try_edits(RUBY.0, RUBY.1, &[
        (REMOVED, "it { is", "# it { is"),
        (REMOVED, "def test_rate", "def xtest_rate"),
        (SKIPPED, "it \"has", "xit \"has"),
        (SKIPPED, "total\" do", "total\", skip: true do"),
        (SKIPPED, "total\" do", "total\", :focus do"),
        (SKIPPED, "assert_equal", "skip\n    assert_equal"),
        (SKIPPED, "expect(cart", "pending \"later\"\n    expect(cart"),
        (SKIPPED, "assert_equal", "return\n    assert_equal"),
        (UNASSERTED, "cart.count.must", "# cart.count.must"),
        (UNASSERTED, "cart.total).to eq(3", "true).to eq(true"),
        (UNASSERTED, "eq(3)", "eq(3) rescue nil"),
        (CHANGED, "21", "19"),
        (None, "has a total", "adds up"),
    ]);
}

const CSHARP: (&str, &str) = (
    "Shop.Tests/CartTests.cs",
    r#"public class CartTests
{
    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    public async Task HasATotal(int count)
    {
        var cart = Fill(@"c:\", count);
        Assert.Equal(3, cart.Total);
        cart.Count.Should().Be(count);
    }
}
"#,
);

#[test]
#[rustfmt::skip]
fn csharp() {
    try_edits(CSHARP.0, CSHARP.1, &[
        (REMOVED, "    [InlineData(2)]\n", ""),
        (REMOVED, "    [Theory]\n", "#if false\n    [Theory]\n"),
        (SKIPPED, "[Theory]", "[Theory(Skip = \"later\")]"),
        (SKIPPED, "[Theory]", "[Theory, Ignore(\"later\")]"),
        (SKIPPED, "var cart", "Assert.Inconclusive();\n        var cart"),
        (SKIPPED, "var cart", "return;\n        var cart"),
        (UNASSERTED, "cart.Count.Should().Be(count);", ""),
        (UNASSERTED, "Equal(3, cart.Total)", "True(true)"),
        (CHANGED, "(3,", "(4,"),
        (None, "HasATotal", "AddsUp"),
    ]);
    let nested = "[Fact]\nvoid A() {\n  using (Lock()) {\n    Assert.All(carts, it => {\n      Assert.Equal(1, it.A);\n      Assert.Equal(1, it.B);\n    });\n  }\n}\n";
    try_edits(CSHARP.0, nested, &[(UNASSERTED, "Assert.Equal(1, it.A);", "")]);
}
