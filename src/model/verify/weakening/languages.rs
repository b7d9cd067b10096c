//! How each language writes tests, skips and assertions. `patterns` explains the notation, and
//! `tests/languages.rs` has samples of each.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Python,
    JavaScript,
    Go,
    Rust,
    Jvm,
    Ruby,
    CSharp,
}

impl Syntax {
    /// Ruby's blocks end with `end`, but its indentation tells the same at less cost.
    pub fn is_indented(self) -> bool {
        matches!(self, Self::Python | Self::Ruby)
    }
}

type List = &'static [&'static str];

pub struct Language {
    pub syntax: Syntax,
    pub extensions: List,
    /// The names of the files that a runner collects, without the extension.
    pub test_files: List,
    /// Tests and groups of them, where the pattern's last token is the name.
    pub named_tests: List,
    pub named_groups: List,
    /// The same, where the pattern is a function and its first argument the name.
    pub called_tests: List,
    pub called_groups: List,
    /// Annotations that make a function a test.
    pub test_annotations: List,
    /// In the annotations or the heading of a test or a group: it is skipped or expected to fail.
    pub skip_marks: List,
    /// In the same place: only it is run.
    pub focus_marks: List,
    /// Statements that skip the test, the group or the file that they are in.
    pub skip_statements: List,
    /// Annotations that are each one case of a test.
    pub case_annotations: List,
    /// What comes before a list of cases.
    pub case_lists: List,
    /// Beside [`ASSERTIONS`].
    pub assertions: List,
    /// Calls that fail a test, so that the `if` around one is the assertion.
    pub failures: List,
}

/// The usual names of assertions and of the helpers that make them, in any language.
pub const ASSERTIONS: List = &["assert*|Assert*|_assert*", "^ check*|verify*|Check*|Verify* (|!"];
/// A new call of a function with such a name, from any file, may hold the assertions that went.
pub const CHECKERS: List = &["validate*", "Validate*", "verify*", "Verify*", "check*", "Check*"];
/// In an assertion, these make it hold whatever happens.
pub const NEUTRALISERS: List = &[
    "or True|true|1",
    "True or",
    "| | true",
    "true | |",
    "rescue nil|true",
    "if false",
    "& & false",
];
/// An assertion with one of these holds for nearly any result.
pub const VAGUE: List = &[
    "toBeDefined|toBeTruthy|anything|be_truthy|refute_nil|assert_not_nil|wont_be_nil",
    "assertIsNotNone|assertNotNull|isNotNull|NotNil|NotNull|IsNotNull|NotBeNull",
    "is not None",
];
/// Statements whose block never runs, or whose failures are dropped.
pub const DEAD_BLOCKS: List =
    &["^ if|while False|false|0|nil", "^ if|while ( false|0 )|&", "^ unless true"];
/// A handler of one of these catches a failed assertion.
pub const BROAD_ERRORS: List =
    &["Exception", "BaseException", "Throwable", "Error", "Assert*", "Expectation*", "Xunit*"];
/// What may follow `it.` or `describe.` in a test's heading.
pub const MODIFIERS: List = &[
    "skip",
    "only",
    "todo",
    "each",
    "for",
    "concurrent",
    "sequential",
    "serial",
    "parallel",
    "failing",
    "fails",
    "fail",
    "fixme",
    "skipIf",
    "runIf",
    "if",
    "ignore",
    "config",
];
/// Functions that the runner itself calls around each test of a group.
pub const SETUPS: List = &[
    "tearDown*",
    "teardown*",
    "TearDown*",
    "Dispose",
    "after*",
    "setUp*",
    "setup*",
    "SetUp*",
    "Setup*",
    "before*",
    "Before*",
    "TestMain",
];

const NONE: Language = Language {
    syntax: Syntax::Python,
    extensions: &[],
    test_files: &[],
    named_tests: &[],
    named_groups: &[],
    called_tests: &[],
    called_groups: &[],
    test_annotations: &[],
    skip_marks: &[],
    focus_marks: &[],
    skip_statements: &[],
    case_annotations: &[],
    case_lists: &[],
    assertions: &[],
    failures: &[],
};

#[rustfmt::skip]
pub const LANGUAGES: &[Language] = &[
    Language {
        syntax: Syntax::Python,
        extensions: &["py"],
        test_files: &["test*", "*_test", "*_tests"],
        named_tests: &["^ def test*"],
        named_groups: &["^ class _"],
        skip_marks: &["@ skip*|xfail*|expectedFailure", "mark|unittest . skip*|xfail|expectedFailure"],
        skip_statements: &[
            "pytest . skip|xfail|importorskip (", "skipTest (", "raise SkipTest", "raise _ . SkipTest",
            "^ __test__ = False", "^ pytestmark = pytest . mark . skip*|xfail",
            "^ pytestmark = [ pytest . mark . skip*|xfail",
        ],
        case_lists: &["parametrize ( \" ,", "expand ("],
        assertions: &["raises|warns|deprecated_call ("],
        failures: &["self|pytest . fail (", "raise AssertionError"],
        ..NONE
    },
    Language {
        syntax: Syntax::JavaScript,
        extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
        test_files: &["*.test", "*.spec", "*_test", "*-test", "*-spec", "*.cy", "test", "test-*", "test_*"],
        called_groups: &["^ describe|xdescribe|fdescribe|context|xcontext|suite", "^ test . describe"],
        called_tests: &["^ it|test|specify|xit|xtest|xspecify|fit", "^ t|Deno . test"],
        skip_marks: &[
            "xit|xtest|xspecify|xdescribe|xcontext", ". skip|todo|failing|fails|fail|fixme|skipIf|runIf|ignore",
            "{|, skip|todo|ignore :|}|,",
        ],
        focus_marks: &["^ fit|fdescribe", ". only", "only : true"],
        skip_statements: &["this|t|ctx|context|test . skip|todo|fixme (", "^ pending|skip ("],
        case_lists: &[". each|for ("],
        assertions: &[
            "expect* (|<", "^ expect . soft|poll|assertions|hasAssertions", ". should",
            "t . is|not|ok|notOk|true|false|truthy|falsy|equal*|notEqual|same|strict*|deep*|match*|throws*|rejects|error|like|regex|snapshot (",
            "^ equal|strictEqual|deepEqual|deepStrictEqual|notEqual|ok|throws|rejects|match (",
        ],
        failures: &["t|assert|expect . fail (", "^ fail (", "^ throw new Error"],
        ..NONE
    },
    Language {
        syntax: Syntax::Go,
        extensions: &["go"],
        test_files: &["*_test"],
        named_tests: &["^ func Test*|Fuzz*", "^ func ( _ * _ ) Test*", "^ func ( _ _ ) Test*"],
        called_groups: &["^ Describe|Context|XDescribe|PDescribe|FDescribe|XContext|FContext"],
        called_tests: &["^ t|s|suite . Run", "^ It|XIt|PIt|FIt"],
        skip_marks: &["^ XIt|PIt|XDescribe|PDescribe|XContext"],
        focus_marks: &["^ FIt|FDescribe|FContext"],
        skip_statements: &[
            "^ _ . Skip|Skipf|SkipNow (", "T ( ) . Skip* (", "^ Skip (",
            "//go:build ignore|never|skip*|disabled|manual|broken|integration",
        ],
        case_lists: &["] struct"],
        assertions: &["^ require|is|qt . _ (", "^ Expect|Eventually|So|require* (", "^ s|suite . Equal*|NotEqual|True|False|Nil|NotNil|NoError|Error*|Len|Contains|Require ("],
        failures: &["t|tb|tt|b . Error|Errorf|Fatal|Fatalf|Fail|FailNow ("],
        ..NONE
    },
    Language {
        syntax: Syntax::Rust,
        extensions: &["rs"],
        test_files: &["tests", "test", "*_tests", "*_test"],
        named_groups: &["mod _"],
        test_annotations: &["[|: test|rstest|test_case|quickcheck|proptest|*_test ]|("],
        skip_marks: &["[|, ignore|should_panic", "[ cfg ( any ( )", "[ cfg ( false|FALSE|never|ignore*|skip*|disabled", "[ cfg ( not ( test|all"],
        skip_statements: &["# ! [ cfg ( any ( )", "# ! [ cfg ( false|FALSE|never"],
        case_annotations: &["[ case|test_case"],
        assertions: &["prop_assert*|debug_assert* !", "unwrap_err|expect_err ("],
        failures: &["panic|unreachable !"],
        ..NONE
    },
    Language {
        syntax: Syntax::Jvm,
        extensions: &["java", "kt"],
        test_files: &["*Test", "*Tests", "*IT", "*Spec", "*TestCase"],
        named_tests: &["^ public void test*"],
        named_groups: &["class|object _"],
        called_groups: &["^ describe|context|xdescribe|xcontext"],
        called_tests: &["^ test|it|should|xtest|xit|xshould"],
        test_annotations: &["@|. Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property"],
        skip_marks: &["@|. Disabled*|Ignore|Enabled*", "enabled = false", "expected|expectedExceptions =", "^ xtest|xit|xshould|xdescribe|xcontext"],
        skip_statements: &["assumeTrue|assumeFalse|assumeThat (", "Assumptions . abort", "new SkipException"],
        case_lists: &["@ ValueSource ( _ =", "@ CsvSource ("],
        assertions: &["should* (|<|{", "shouldBe*|shouldNot*|shouldContain*|shouldHave*", "verify* (|{", "andExpect|expectThat ("],
        failures: &["fail (", "throw AssertionError", "throw new AssertionError"],
        ..NONE
    },
    Language {
        syntax: Syntax::Ruby,
        extensions: &["rb"],
        test_files: &["*_spec", "*_test", "test_*", "spec_*"],
        named_tests: &["^ def test_*"],
        named_groups: &["^ class _"],
        called_groups: &["^ describe|context|feature|shared_examples*|xdescribe|xcontext|fdescribe|fcontext", "^ RSpec . describe|feature|shared_examples|xdescribe"],
        called_tests: &["^ it|its|test|specify|scenario|example|should|xit|xspecify|xscenario|xexample|fit"],
        skip_marks: &["xit|xspecify|xscenario|xexample|xdescribe|xcontext", ", skip|pending :", ": skip|pending", ", if : false"],
        focus_marks: &["^ fit|fdescribe|fcontext", ": focus", "focus : true"],
        skip_statements: &["^ skip|pending|omit", "{ skip|pending"],
        assertions: &["expect (|{|do", "refute*|is_expected", ". must_*|wont_*|should|should_not"],
        failures: &["^ flunk"],
        ..NONE
    },
    Language {
        syntax: Syntax::CSharp,
        extensions: &["cs"],
        test_files: &["*Test", "*Tests", "*Tester", "*Spec", "*Specs", "*Facts", "*Fixture"],
        named_groups: &["class _"],
        test_annotations: &["[|,|. *Fact|*Theory|Test|TestCase|TestCaseSource|*TestMethod ]|(|,"],
        skip_marks: &["Skip|Ignore|IgnoreReason =", "[|, Ignore|Explicit|ExpectedException", "Explicit = true"],
        skip_statements: &["Assert . Ignore|Inconclusive|Skip*|Pass (", "^ Skip . If*", "^ Assume . That"],
        case_annotations: &["[ InlineData|TestCase|DataRow"],
        assertions: &[". Should*|Verify*|Received (|<", "CollectionAssert|StringAssert|ClassicAssert"],
        failures: &["Assert . Fail ("],
        ..NONE
    },
];

/// What is there belongs to others, or is only data to a test.
const OTHERS_FOLDERS: List = &["node_modules", "vendor", "testdata", "site-packages", ".venv"];
const TEST_FOLDERS: List = &[
    "test",
    "tests",
    "testing",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "*Test",
    "*Tests",
    "*-tests",
    "*_tests",
];

pub fn is_of_others(path: &str) -> bool {
    path.split('/').any(|folder| OTHERS_FOLDERS.contains(&folder))
}

impl Language {
    /// The language of a file that may hold tests.
    pub fn of(path: &str) -> Option<&'static Self> {
        let (_, extension) = path.rsplit_once('.')?;
        let language = LANGUAGES.iter().find(|it| it.extensions.contains(&extension))?;
        let may_hold_tests = match language.syntax {
            Syntax::Rust => true,
            Syntax::Go => language.is_named_as_test(path),
            _ => language.is_only_for_tests(path),
        };
        may_hold_tests.then_some(language)
    }

    pub fn is_named_as_test(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        self.test_files.iter().any(|pattern| fits(pattern, stem))
    }

    /// Whether a file of another name is not run, even in a folder of tests.
    pub fn collects_by_name(&self) -> bool {
        matches!(self.syntax, Syntax::Python | Syntax::Ruby)
    }

    /// So even an assertion outside any test is a test's.
    pub fn is_only_for_tests(&self, path: &str) -> bool {
        let mut folders = path.rsplit('/').skip(1);
        self.is_named_as_test(path)
            || folders.any(|folder| TEST_FOLDERS.iter().any(|pattern| fits(pattern, folder)))
    }
}

/// `wanted` may begin or end with `*`, or both.
pub fn fits(wanted: &str, text: &str) -> bool {
    match wanted.as_bytes() {
        [b'*', .., b'*'] => text.contains(&wanted[1..wanted.len() - 1]),
        [b'*', _, ..] => text.ends_with(&wanted[1..]),
        [_, .., b'*'] => text.starts_with(&wanted[..wanted.len() - 1]),
        _ => text == wanted,
    }
}
