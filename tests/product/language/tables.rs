//! The standard library's tables, against values that are worked out by hand.

use crate::folder::{Folder, assert_near, column};

const IMPORTS: &str =
    "import Modelica.Blocks.Tables.*; import Modelica.Blocks.Sources.*; import Modelica.Blocks.Types.*;";

fn folder(body: &str) -> Folder {
    Folder::with(&[("m.mo", &format!("model M {IMPORTS} {body} end M;"))])
}

/// Asserts `y` at the times 0, 1, 2, ….
#[track_caller]
fn gives(folder: &Folder, expected: &[f64]) {
    let got = column(&folder.text(&format!("simulate m.mo --stop {} --step 1", expected.len() - 1)), "y");
    assert_eq!(got.len(), expected.len());
    got.iter().zip(expected).for_each(|(got, &expected)| assert_near(got, expected, 1e-5));
}

/// A curve that is read at `at`.
fn curve(settings: &str, at: &str) -> Folder {
    folder(&format!("CombiTable1Ds curve({settings}); output Real y = curve.y[1]; equation curve.u = {at};"))
}

#[test]
fn each_way_to_go_on_beyond_the_points() {
    let beyond = |how: &str| curve(&format!("table = [1, 2; 2, 6; 4, 4], extrapolation = Extrapolation.{how}"), "time");
    gives(&beyond("LastTwoPoints"), &[-2.0, 2.0, 6.0, 5.0, 4.0, 3.0]);
    gives(&beyond("HoldLastPoint"), &[2.0, 2.0, 6.0, 5.0, 4.0, 4.0]);
    gives(&beyond("Periodic"), &[5.0, 2.0, 6.0, 5.0, 2.0, 6.0]);
    let run = beyond("NoExtrapolation").run("simulate m.mo --stop 3");
    assert!(run.code != 0 && run.stderr.contains("outside its points"), "{run:?}");
}

#[test]
fn each_kind_of_segment() {
    let between =
        |table: &str, how: &str| curve(&format!("table = {table}, smoothness = Smoothness.{how}"), "time + 0.5");
    gives(&between("[0, 1; 1, 5; 3, 2]", "ConstantSegments"), &[1.0, 5.0, 5.0]);
    // Akima's spline is exact for a parabola on even points, and Steffen's is between the outer intervals.
    let parabola = "[-1, 1; 0, 0; 1, 1; 2, 4; 3, 9; 4, 16]";
    for how in ["ContinuousDerivative", "MonotoneContinuousDerivative2"] {
        gives(&between(parabola, how), &[0.25, 2.25, 6.25]);
    }
    // Fritsch and Butland's slopes at 0, 1 and 2 are 0 and the harmonic means 3/2 and 15/4.
    gives(&between(parabola, "MonotoneContinuousDerivative1"), &[0.5 - 1.5 / 8.0, 2.5 + (1.5 - 3.75) / 8.0]);
    // None of these overshoots a step.
    for how in ["MonotoneContinuousDerivative1", "MonotoneContinuousDerivative2", "ModifiedContinuousDerivative"] {
        gives(&between("[0, 0; 1, 0; 2, 0; 3, 1; 4, 1; 5, 1]", how), &[0.0, 0.0, 0.5, 1.0, 1.0]);
    }
}

#[test]
fn a_time_table_starts_late_and_jumps() {
    let body = "CombiTimeTable source(table = [0, 1; 1, 1; 1, 3; 2, 5], startTime = 0.5, offset = {10});
        output Real y(start = 0, fixed = true); equation der(y) = source.y[1] - 10;";
    gives(&folder(body), &[0.0, 0.5, 2.75, 7.75]);
}

#[test]
fn a_surface_and_several_curves() {
    // u1·u2 + u1 is bilinear, so both kinds of surface are exact.
    for how in ["LinearSegments", "ContinuousDerivative"] {
        let body = format!(
            "CombiTable2Ds map(table = [0, 0, 1, 4; 0, 0, 0, 0; 2, 2, 4, 10; 3, 3, 6, 15], smoothness = Smoothness.{how});
             output Real y = map.y; equation map.u1 = time + 0.5; map.u2 = 3 - time;"
        );
        gives(&folder(&body), &[2.0, 4.5, 5.0]);
    }
    let body = "CombiTable1Dv both(table = [0, 0, 10; 4, 8, 6], columns = {3, 2});
        output Real y = both.y[1] + 100*both.y[2]; equation both.u = {time, 1};";
    gives(&folder(body), &[210.0, 209.0]);
}

#[test]
fn a_table_comes_from_a_file() {
    let named = curve("tableOnFile = true, fileName = \"t.txt\", tableName = \"pump\"", "time");
    named.write("t.txt", "\u{feff}#1\r\ndouble fan(1,2)\r\n0 0\r\nfloat pump(2, 2) # head\r\n0\t7\r\n2, 1.1e1\r\n");
    gives(&named, &[7.0, 9.0]);
    named.write("t.txt", "#1\ndouble pump(2, 2)\n0 7\n2 high\n");
    let refusal = named.refusal("simulate m.mo --stop 1");
    assert!(refusal.contains("`high` is not a number") && refusal.contains("t.txt:4"), "{refusal}");
    let csv = curve("tableOnFile = true, fileName = \"t.csv\", delimiter = \";\", nHeaderLines = 1", "time");
    csv.write("t.csv", "flow;head\n0;7\n2;11\n");
    gives(&csv, &[7.0, 9.0]);
    let tabs = curve("tableOnFile = true, fileName = \"t.csv\", delimiter = \"\\t\"", "time");
    tabs.write("t.csv", "0\t7\n2\t11\n");
    gives(&tabs, &[7.0, 9.0]);
}

#[test]
fn a_point_and_a_value_of_a_table_are_estimated() {
    let folder = folder(
        "parameter Real knee(min = 0.1, max = 3.9) = 1, top = 1; CombiTable1Ds curve(table = [0, 0; knee, top; 4, 0]);
         output Real y(start = 0, fixed = true); equation curve.u = time; der(y) = curve.y[1];",
    );
    let area = |t: f64| if t < 2.5 { 0.6 * t * t } else { 6.0 - (4.0 - t).powi(2) };
    let rows = (0..=20).map(|row| f64::from(row) / 5.0).map(|t| format!("{t},{}\n", area(t)));
    folder.write("d.csv", format!("time,y\n{}", rows.collect::<String>()));
    let result = folder.json("fit m.mo d.csv --estimate knee,top");
    assert_near(&result["parameters"]["knee"]["value"], 2.5, 1e-4);
    assert_near(&result["parameters"]["top"]["value"], 3.0, 1e-4);
}

#[test]
fn a_long_table_takes_no_more_operations_than_a_short_one() {
    let operations = |points: usize| {
        let model = super::model(&format!(
            "model M Real y; equation
             der(y) = Modelica.Math.Vectors.interpolate(1:{points}, {{sin(i) for i in 1:{points}}}, time) - y; end M;"
        ));
        model.graph.needed(&[model.states[0].derivative]).len()
    };
    assert_eq!(operations(5000), operations(5));
}

#[test]
fn an_assertion_sees_a_peak_between_the_rows() {
    let run = |limit: f64| {
        let table =
            "CombiTable1Ds curve(table = [0, 1; 0.41, 1; 0.411, 9; 0.412, 1; 2, 1]); Real x(start = 0, fixed = true);";
        let equations =
            format!("der(x) = 1; curve.u = x; assert(curve.y[1] < {limit}, \"high\", AssertionLevel.error);");
        folder(&format!("{table} equation {equations}")).run("simulate m.mo --stop 1 --step 1")
    };
    let broken = run(5.0);
    assert!(
        broken.code == 1 && broken.stderr.contains("at time 0.4105") && broken.stderr.contains("high"),
        "{broken:?}"
    );
    assert_eq!(run(9.1).code, 0);
}
