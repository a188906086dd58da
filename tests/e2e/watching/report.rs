use super::two_tasks;
use crate::support::{PLAN, Sandbox, task};

const FINDS_FAULT: &str = r#"case $SDD_ROLE:$SDD_TASK in reviewer:2)
    reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "file": "2.txt", "line": 1,
        "text": "</li><script>alert(1)</script>\n# Approved ![x](https://example.com/x) @everyone \u001b[2JFixes #1"}]}' ;;
esac"#;

fn finished() -> Sandbox {
    let sandbox = two_tasks("test = 'true'", FINDS_FAULT);
    sandbox.plan(&[task("1").title("A | B \"><img src=x>"), task("2").after(&["1"])]);
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox
}

#[test]
fn markdown_has_ranges_findings_and_rulings_and_no_markup_of_others() {
    let sandbox = finished();
    let task = &sandbox.status()["tasks"][1];
    let range = format!("{:.10}..{:.10}", task["base"].as_str().unwrap(), task["head"].as_str().unwrap());
    let row = format!("| 2: Part 2 | landed | `{range}` | reviewer, re-reviewer | 1 | unknown |");
    let report = sandbox.sdd(&["report"]).expect(0).says("## Feature").says(&row).says(r"A \| B");
    let report = report.says("**important finding:** 2.txt:1:").says("Ruling: addressed").stdout;
    for markup in ["<script", "<img", "\n# Approved", "![x]", "https://", "@everyone", "#1", "\x1b"] {
        assert!(!report.contains(markup), "{markup:?} in {report}");
    }
}

#[test]
fn the_page_stands_alone_and_has_no_markup_of_others() {
    let sandbox = finished();
    sandbox.sdd(&["report", "--html", "../report.html"]).expect(0);
    let page = sandbox.read("../report.html");
    assert_eq!((page.matches("<rect").count(), page.matches("marker-end=").count()), (2, 1));
    assert_eq!(page.matches(r#"<i class="implement" style"#).count(), 3);
    assert!(page.contains("&lt;script&gt;alert(1)") && page.contains("Ruling: addressed"), "{page}");
    for markup in ["<script", "<img", "<link", "https://", "@import", "\x1b"] {
        assert!(!page.contains(markup), "{markup:?} in {page}");
    }
    sandbox.sdd(&["report", "--html", "no/folder.html"]).expect(1).says("cannot write no/folder.html");
}

#[test]
fn several_plans_make_one_document_and_none_is_started() {
    let sandbox = two_tasks("", "");
    sandbox.sdd(&["report"]).expect(2).says("there is no run");
    sandbox.sdd(&["run", PLAN]).expect(0);
    sandbox.write("docs/later.md", format!("# Later\n\n{}", task("1")));
    let refs = sandbox.git(&["for-each-ref"]);
    let report = sandbox.sdd(&["report", "feature", "docs/later.md", PLAN]).expect(0);
    report.says("2 plans: 2 of 3 tasks landed").says("docs/later.md (not started)").says("| 1: Part 1 | pending |");
    sandbox.sdd(&["report", PLAN, "docs/later.md", "--html", "../both.html"]).expect(0);
    assert_eq!(sandbox.read("../both.html").matches("<svg").count(), 2);
    sandbox.sdd(&["report", "docs/missing.md"]).expect(2);
    assert_eq!(sandbox.git(&["for-each-ref"]), refs);
}

#[test]
fn the_page_replaces_an_earlier_one_and_no_other_file() {
    let sandbox = finished();
    let plan = sandbox.read(PLAN);
    sandbox.sdd(&["report", "--html", PLAN]).expect(2).says("is not a report");
    assert_eq!(sandbox.read(PLAN), plan);
    sandbox.sh("git sdd report --html ../page; git sdd report --html ../page").expect(0);
}
