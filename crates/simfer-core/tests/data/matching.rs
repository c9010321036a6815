//! How observed data are matched to a simulator's outputs.

use serde_json::json;
use simfer_core::data::Observed;
use simfer_core::data::Rows;
use simfer_core::layout::Output;

use crate::{assert_refused, layout, matched, read, read_with};

#[test]
fn names_match_in_any_order_and_spelling() {
    for text in [
        "x_2,peak,x_1,x_3\n2,9,1,3",
        "x_0,x_1,x_2,Peak\n1,2,3,9",
        "x[0],x[1],x[2],peak\n1,2,3,9",
        "X1,X2,X3,PEAK\n1,2,3,9",
        r#"{"x": [1, 2, 3], "peak": [9]}"#,
    ] {
        assert_eq!(matched(text, "peak x:3"), Ok(vec![9.0, 1.0, 2.0, 3.0]), "{text}");
    }
    assert_eq!(matched("g_2_1,g_1_1,g_1_2,g_2_2\n3,1,2,4", "g:2x2").unwrap(), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(matched("g_2,g_1\n2,1\n4,3\n6,5", "g:3x2").unwrap(), [1., 2., 3., 4., 5., 6.]);
    assert_eq!(matched("x1_2,x_1,x1_1\n3,1,2", "x:1 x1:2").unwrap(), [1.0, 2.0, 3.0]);
}

#[test]
fn case_counts_where_it_tells_names_apart() {
    assert_eq!(matched("s,S\n1,2", "S s").unwrap(), [2.0, 1.0]);
    assert_eq!(matched("s_1,S_1\n1,2", "S:1 s:1").unwrap(), [2.0, 1.0]);
    assert_ne!(read("s,S\n1,2"), read("S,s\n1,2"));
    assert_refused(matched("ab,AB\n1,2", "Ab aB"), &["no output for `ab`, `AB`"]);
}

#[test]
fn a_mismatch_shows_both_sides_and_the_fix() {
    let table = "day,in_bed\n1,3\n2,8\n";
    let both = "observed 4 values (day[2], in_bed[2]), simulated 2 values";
    assert_refused(matched(table, "in_bed:2"), &[both, "column = \"in_bed\""]);
    assert_refused(matched(table, ":2"), &[both, "column = \"in_bed\""]);
    assert_refused(matched(table, "day:2 inbed:2"), &["`in_bed` meant to be `inbed`"]);
    assert_refused(matched(table, "day:2 in_bed:2 well:2"), &["no data for `well`"]);
    assert_refused(matched(table, "day:2 in_bed:3"), &["`in_bed`", "[2]", "[3]"]);
    assert_refused(matched("3", ":10"), &["observed 1 value, simulated 10 values"]);
    assert_refused(matched("x\n3", "x:10"), &["observed 1 value (x)", "x[10]"]);
    assert_refused(matched("x_1,x_3\n1,3", "x:2"), &["do not make up"]);
    assert_refused(matched("x_0,x_1,x1\n1,2,3", "x:3"), &["do not make up"]);
}

#[test]
fn only_chosen_columns_leave_outputs_uncompared() {
    let observed = read_with("day,in_bed\n1,3\n2,8\n", &["in_bed"], false).unwrap();
    let target = observed.target(&layout("peak in_bed:2")).unwrap();
    assert_eq!(target.observed, [None, Some(3.0), Some(8.0)]);
    assert_refused(observed.target(&layout("peak:2")), &["no output for `in_bed`"]);
}

#[test]
fn without_names_a_table_matches_by_position() {
    let (by_row, by_column) = ([1., 2., 3., 4., 5., 6.], [1., 3., 5., 2., 4., 6.]);
    for text in ["1,2\n3,4\n5,6\n", "a,b\n1,2\n3,4\n5,6\n"] {
        assert_eq!(matched(text, ":3x2").unwrap(), by_row);
        assert_eq!(matched(text, "a:3 b:3").unwrap(), by_column);
        assert_refused(matched(text, ":2x3"), &["transposed"]);
    }
    assert_eq!(matched("1,2\n3,4\n5,6\n", ":6").unwrap(), by_row);
    assert_refused(matched("a,b\n1,2\n3,4\n5,6\n", ":6"), &["alternate"]);
    assert_refused(matched("1,3,5\n2,4,6\n", "a:3 b:3"), &["transposed"]);
    assert_refused(matched("1,2\n3,4\n5,6\n", "a:2 b:4"), &["sizes differ"]);
    assert_eq!(matched("1 2 3", "a b:2").unwrap(), [1.0, 2.0, 3.0]);
    assert_eq!(matched("x_1,x_2\n1,2", ":2").unwrap(), [1.0, 2.0]);
    assert_refused(matched("x_2,x_1\n2,1", ":2"), &["`x_2` comes before `x_1`"]);
    assert_refused(matched(r#"{"a": [1, 2], "b": [3, 4]}"#, ":4"), &["alternate"]);
}

#[test]
fn data_for_summaries_keep_their_own_lengths() {
    let shaped = |text: &str, simulated| read(text).unwrap().shaped_like(&layout(simulated));
    let output =
        |shape, values: &[f64]| Ok(Output { layout: layout(shape), values: values.into() });
    assert_eq!(shaped("B,a\n1,2\n3,4", "a:9 b:0"), output("a:2 b:2", &[2., 4., 1., 3.]));
    assert_eq!(shaped("1,2\n3,4", "a:9 b:7"), output("a:2 b:2", &[1., 3., 2., 4.]));
    assert_eq!(shaped("a,b\n1,2\n3,4", ":9x2"), output(":2x2", &[1., 2., 3., 4.]));
    assert_eq!(shaped("a,b\n1,2", ":9x2"), output(":1x2", &[1., 2.]));
    assert_eq!(shaped("1\n2", ":9x1"), output(":2x1", &[1., 2.]));
    assert_eq!(shaped("n,x\n1,2", "x:9 n"), output("x:1 n", &[2., 1.]));
    assert_refused(shaped("1,2,3\n4,5,6", ":9x2"), &["transposed"]);
    assert_refused(shaped("day,n\n1,3\n2,8", ":9"), &["sizes differ", "column"]);
    assert_refused(shaped("n\n1\n2", "n"), &["`n`"]);
}

#[test]
fn inline_data_and_summaries_are_observed_data_too() {
    assert_eq!(Observed::from_json(&json!({"n": [3, 8]})), read("n\n3\n8\n"));
    assert_refused(Observed::from_json(&json!([3, null])), &["entry 2"]);
    let summaries = |last| Output { layout: layout("a b"), values: vec![1.0, last] };
    assert_eq!(Observed::from_summaries(summaries(2.0)), read("a,b\n1,2\n"));
    assert_refused(Observed::from_summaries(summaries(f64::NAN)), &["`b`", "missing = \"skip\""]);
}

#[test]
fn rows_are_observations_unless_the_data_can_only_be_one() {
    let observations = |text: &str, simulated: &str| -> Vec<Vec<f64>> {
        let (table, simulated) =
            (read(text).unwrap().with_rows(Some(Rows::Iid)), layout(simulated));
        let values = |row: Observed| {
            row.target(&simulated).unwrap().observed.into_iter().flatten().collect()
        };
        table.observations(&simulated).unwrap().map(values).collect()
    };
    let two = [[1.0, 2.0], [3.0, 4.0]];
    assert_eq!(observations("1,2\n3,4", ":2"), two);
    assert_eq!(observations("B;a\n2;1\n4;3", "a b"), two);
    assert_eq!(observations("x_1,x_2\n1,2\n3,4", "x:2"), two);
    assert_eq!(observations(r#"{"x": [[1, 2], [3, 4]]}"#, "x:2"), two);
    assert_eq!(observations("5\n6", ""), [[5.0], [6.0]]);
    assert_eq!(observations("5 6", ":2"), [[5.0, 6.0]]);
    assert_eq!(observations("a,b\n5,6", "a b"), [[5.0, 6.0]]);
    let long = read("2\n".repeat(10_001)).unwrap().with_rows(Some(Rows::Separate));
    assert_refused(long.observations(&layout("")).map(Iterator::count), &["10000 rows"]);
}
