//! Tables of simulations, which are read a piece at a time. Each here is several pieces long.

use simfer_core::data::{DataError, Table};

use crate::{assert_refused, file};

const N_ROWS: usize = 30_000;

fn rows(row: impl Fn(usize) -> String) -> String {
    (0..N_ROWS).map(row).collect()
}

fn read(content: impl AsRef<[u8]>) -> Result<Table, DataError> {
    Table::read(file(content).path(), &["word"])
}

#[test]
fn a_long_table_is_read_alike_however_it_was_saved() {
    let plain = format!("n,word,x\n{}", rows(|n| format!("{n},\"é\n{n}\",{n}.25\n")));
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r\r\n"),
        plain.replace('\n', "\r"),
        plain.replace(',', ";").replace('.', ","),
        plain.replace(',', " "),
        plain,
    ];
    for content in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        let table = read(content).unwrap();
        assert!(
            table.numbers("x").unwrap().iter().copied().eq((0..N_ROWS).map(|n| n as f64 + 0.25))
        );
        assert!(
            table.words("word").unwrap().enumerate().all(|(n, it)| it.ends_with(&n.to_string()))
        );
        let place = table.error_in(N_ROWS - 1, String::new(), "").message;
        assert!(place.contains(&format!("line {}:", 2 * N_ROWS)), "{place}");
    }
}

#[test]
fn the_end_of_a_long_table_has_its_say() {
    let start = format!("a;b;;c\n{}", rows(|n| format!("1.250;{n};;checked\n")));
    let with = |end: &str| read(format!("{start}{end}"));
    assert_eq!(with("0.5;1").unwrap().numbers("a").unwrap()[0], 1.25);
    assert_eq!(with("0,5;1").unwrap().numbers("a").unwrap()[0], 1250.0);

    let start = start.replace("1.250", "1.5");
    let with = |end: &str| read(format!("{start}{end}"));
    assert!(with("").unwrap().names_of_numbers().eq(["a", "b"]));
    assert!(with("1;2;;3").unwrap().names_of_numbers().eq(["a", "b", "c"]));
    assert_refused(with("1;oops").unwrap().numbers("b"), &["line 30002", "oops"]);
    assert_refused(with("0,5;1").unwrap().numbers("a"), &["line 30002", "another decimal mark"]);
    assert_refused(with("1;2;3"), &["no name"]);
    assert_refused(with("1;2;;x;y"), &["line 30002", "5 cells"]);
    assert_refused(with("Total;2\n;;;\n;;;\n"), &["line 30002", "totals"]);
    assert_refused(with(&format!("1;\"2\n{start}")), &["line 30002", "never closed"]);
    assert_refused(with("1;\0"), &["not text"]);
}

#[test]
fn a_table_may_begin_far_down() {
    let table = read(format!("{}a,b\n1,2\n", rows(|n| format!("# remark {n}\n")))).unwrap();
    assert_eq!(table.numbers("b").unwrap(), [2.0]);
}
