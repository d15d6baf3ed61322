//! Headers, names, numbers, units and the rows that are no data.

use greyfit::data::{Settings, Timing};

use super::{NONE, assert_column, assert_refused, read, read_as, wanted};

#[test]
fn a_title_that_mentions_the_names_is_not_the_header() {
    for title in [
        "Time,10:30:00\nInterval,60\n",
        "Tags,u,y\n",
        "# time u y\n",
        "u,inlet\ny,outlet\n",
        "Parameter,Value,Unit\nGain,2,V\nRate,1,Hz\nSpan,5,V\nu,3,V\n",
        "sep=,\n",
        "Pipe 2\" wide\n\"A note\nof two lines\"\n",
    ] {
        let record = read(format!("{title}time,u,y\n0,1,2\n1,3,4\n"), "!u y", "");
        assert_column(&record, "time", &[0.0, 1.0]);
        assert_column(&record, "y", &[2.0, 4.0]);
    }
}

#[test]
fn names_match_in_any_case_unless_that_is_ambiguous() {
    let record = read("TIME, t In ,T,t\n0,1,2,3\n", "T_in T t", "");
    assert_column(&record, "T_in", &[1.0]);
    assert_column(&record, "T", &[2.0]);
    assert_column(&record, "t", &[3.0]);
    assert_column(&read("time,Behälter\n0,1\n", "y", "columns.y = 'Beha\u{308}lter'"), "y", &[1.0]);
    assert_refused("time,AB\n0,1\n", "Ab aB", "", &["`AB` may be", "[columns]"]);
    assert_refused("time,y,y [K]\n0,1,2\n", "y", "", &["`y` comes twice", "columns 2 and 3"]);
    assert_column(&read("time,y (set point),y\n0,1,2\n", "y:K", ""), "y", &[2.0]);
    assert!(read("t,y\n0,1\n", "T y", "").column("T").is_none());
}

#[test]
fn brackets_in_a_name_are_not_a_unit() {
    let record = read(
        "time,y[1],A[1,2],y[2] [°C],TC(1),Temp (inlet)\n0,1,2,3,4,5\n",
        "y[1]:K y[2]:K A[1,2]:K a:K b.c:K",
        "[columns]\na = 'TC(1)'\n'b.c' = 'Temp (inlet)'",
    );
    for (name, value) in [("y[1]", 1.0), ("A[1,2]", 2.0), ("y[2]", 276.15), ("a", 4.0), ("b.c", 5.0)] {
        assert_column(&record, name, &[value]);
    }
}

#[test]
fn a_column_that_the_study_gives_away_is_not_also_its_namesake() {
    let record = read("time,x\n0,1\n", "x y", "columns.y = 'x'");
    assert_eq!(record.columns.iter().map(|column| &column.name).collect::<Vec<_>>(), ["y"]);
}

#[test]
fn mistakes_in_the_study_get_a_suggestion() {
    assert_refused("time,TT-101\n0,1\n", "y", "columns.y = 'TT-110'", &["`TT-110`", "nearest column is `TT-101`"]);
    assert_refused("time,a\n0,1\n", "T_out", "columns.T_ot = 'a'", &["did you mean `T_out`"]);
    assert_refused("Stamp,y\n0,1\n", "y", "time = 'Stmp'", &["nearest column is `Stamp`"]);
    assert_refused("time,y\n2024-01-01,1\n", "y", "timezone = 'Berlin'", &["Europe/Berlin"]);
    assert_refused("time,y\n0,1\n", "y", "encoding = 'ansi'", &["`encoding`", "windows-1252"]);
    let error = toml::from_str::<Settings>("columns.y = { column = 'a', units = 'K' }").unwrap_err();
    assert!(error.to_string().contains("did you mean `unit`"));
}

#[test]
fn a_mark_before_three_digits_is_settled_by_other_numbers_or_refused() {
    assert_column(&read("time;u;y\n0;2,304;1,5\n", "u y", ""), "u", &[2.304]);
    assert_column(&read("time;u;y\n0;2.304;1,5\n", "u y", ""), "u", &[2304.0]);
    assert_column(&read("time,u,y\n0,\"2,304\",1.5\n", "u y", ""), "u", &[2304.0]);
    assert_column(&read("time;u;y\n0;2,304;1.5\n1;0,5;2\n", "u y", ""), "u", &[2.304, 0.5]);
    assert_column(&read("time,u\n0,2.304\n", "u", ""), "u", &[2.304]);
    assert_column(&read("time;u\n0;2,304\n", "u", "decimal = 'comma'"), "u", &[2.304]);
    assert_column(&read("time;u\n0;2,304\n", "u", "decimal = 'point'"), "u", &[2304.0]);
    assert_refused("time;u\n0;7\n1;1,234\n", "u", "", &["data:3", "1.234 or 1234", "decimal"]);
    assert_refused("time;u\n0;987\n1;1.012\n", "u", "", &["decimal"]);
}

#[test]
fn words_are_counted_and_not_measured() {
    let record = read("time,u,y\n0,Bad Input,1\n1,2,#N/A\n2,inf,FALSE\n3,4\n", "!u y", "");
    assert_column(&record, "u", &[NONE, 2.0, NONE, 4.0]);
    assert_column(&record, "y", &[1.0, NONE, NONE, NONE]);
    assert_eq!(record.left_out, ["4 cells without a number, such as `Bad Input` on line 2 (2 of `u`, 2 of `y`)"]);
    assert_column(&read("time,on\n0,true\n1,FALSE\n", "!on", ""), "on", &[1.0, 0.0]);
    assert_refused("time,u\n0,Bad\n1,\n", "!u", "", &["no reading for the input `u`"]);
    assert_refused("time,y\n0,5 (est)\n1,6 (est)\n", "y", "", &["data:2", "`5 (est)`"]);
}

#[test]
fn units_come_from_the_study_then_the_header_then_the_row_below() {
    let text = "time,a [°F],b [°F],c,d,\"e, °C\"\nmin,K,K,degC,-,\n1,32,32,32,32,32\n";
    let record = read(text, "a:K b:K c:K d:K e:K", "time_unit = 'h'\ncolumns.a.unit = 'degC'");
    for (name, value) in [("time", 1.0 / 60.0), ("a", 305.15), ("b", 273.15), ("c", 305.15), ("d", 32.0), ("e", 305.15)]
    {
        assert_column(&record, name, &[value]);
    }
    let record = read("time,y [°C]\n0,20\n", "y", "");
    assert_column(&record, "y", &[20.0]);
    assert_eq!(record.conversions, ["`y` left in °C, since the model gives it no unit"]);
    assert_column(&read("time,y [cells/ml]\n0,20\n", "y:cells/ml", ""), "y", &[20.0]);
    assert_refused("time,y [furlong]\n0,1\n", "y:m", "", &["unknown unit `furlong`"]);
    assert_refused("time,y\n,Sm3/d\n0,1\n", "y:kg/s", "", &["data:2", "Sm3/d"]);
}

#[test]
fn a_volume_flow_needs_a_density() {
    assert_refused("time,m [m3/h]\n0,3.6\n", "m:kg/s", "", &["m3/h", "density"]);
    assert_column(&read("time,m [m3/h]\n0,3.6\n", "m:kg/s", "columns.m.density = 980"), "m", &[0.98]);
    assert_column(&read("time,q [kg/s]\n0,980\n", "q:m3/s", "columns.q.density = 980"), "q", &[1.0]);
    assert_refused("time,m\n0,3.6\n", "m:kg/s", "columns.m.density = 980", &["needs a unit"]);
}

#[test]
fn a_difference_is_not_shifted_like_a_level() {
    let text = "time,a [°F],dT [°C],dp_hot [barg],p [barg],T_dp [°C],approach [°C]\n0,9,5,1,1,5,5\n";
    let mut variables = wanted("a:K dT:K dp_hot:Pa p:Pa T_dp:K");
    variables[0].difference = true;
    let record = read_as(text.as_bytes(), &variables, "", Timing::Ordered).unwrap();
    for (name, value) in [("a", 5.0), ("dT", 5.0), ("dp_hot", 1e5), ("p", 201_325.0), ("T_dp", 278.15)] {
        assert_column(&record, name, &[value]);
    }
    assert_refused(text, "approach:K", "", &["difference = true"]);
    assert_column(&read(text, "approach:K", "columns.approach.difference = true"), "approach", &[5.0]);
    assert_column(&read(text, "dT:K", "columns.dT.difference = false"), "dT", &[278.15]);
    let mut variables = wanted("a:K");
    variables[0].description = "Temperature rise over the coil".into();
    assert!(read_as(text.as_bytes(), &variables, "", Timing::Ordered).is_err());
}

#[test]
fn footers_and_totals_are_not_data() {
    for footer in [
        "Total,1,6",
        "Average,0.5,3\nMax,1,4",
        ",,6",
        "Rows,2",
        "1,95th percentile,4",
        "2 rows",
        "# 2,5,6",
        "No.,time,y",
    ] {
        let record = read(format!("No.,time,y\n1,0,2\n2,1,4\n\n{footer}\n"), "y", "");
        assert_column(&record, "y", &[2.0, 4.0]);
    }
    let record = read_as(b"x,y\n1,2\n3,4\nMean,3\n", &wanted("!x y"), "", Timing::Optional).unwrap();
    assert_column(&record, "y", &[2.0, 4.0]);
    assert_eq!((record.timed, record.times), (false, vec![0.0, 1.0]));
    let record =
        read_as(b"case,x,y\nNominal,1,2\nMax,3,4\nTotal,4,6\n", &wanted("!x y"), "", Timing::Optional).unwrap();
    assert_column(&record, "y", &[2.0, 4.0]);
}

#[test]
fn a_row_is_never_lost_or_shifted_in_silence() {
    assert_refused("time,y\n0,1\n,2\n2,3\n", "y", "", &["data:3", "no time"]);
    assert_refused("time,y\n0,1\n1..5,2\n", "y", "", &["data:3", "`1..5`"]);
    assert_refused("time,u,y\n0,1,5,2,5\n", "u y", "", &["data:2", "5 cells"]);
    assert_refused("time,y,note\n0,1,\"open\n1,2,\n2,3,\"shut\n", "y", "", &["data:2", "quote"]);
    assert_refused("time,y,note\n0,1,\"open\n1,2,\"shut\n2,3,\n", "y", "", &["data:2", "quote"]);
    assert_refused("time,u,y\n0,1,2\ntime,y,u\n1,4,3\n", "u y", "", &["data:3", "second table"]);
    assert_refused("time,y [K]\n0,1\ntime,y [°C]\n1,4\n", "y:K", "", &["data:3", "second table"]);
    assert_refused("time,y\ns,K\n0,1\ntime,y\ns,degC\n1,4\n", "y:K", "", &["data:5", "second table"]);
    assert_column(&read("time,y\ns,K\n0,1\ntime,y\ns,K\n1,4\n", "y:K", ""), "y", &[1.0, 4.0]);
    assert_column(&read("time,y,note\n0,1,\"two, \"\"long\"\"\nlines\"\n1,2,a, b\n", "y", ""), "y", &[1.0, 2.0]);
    assert_refused("", "y", "", &["empty"]);
    assert_refused("time,y\n", "y", "", &["no rows"]);
    assert_refused("0,1\n1,2\n", "y", "", &["no header"]);
}

#[test]
fn cells_between_spaces_keep_their_columns() {
    let text = "
Timestamp              Flow [t/h]   Tank temp      y
2024-04-17 10:30:00           3.6        20.5     -1
2024-04-17 10:31:00                   No Data      2
2024-04-17 10:32:00       3 600.0                  3
2024-04-17 10:33:00           7.2        21.5
";
    let record = read(text, "m:kg/s T y", "columns = { m = 'Flow', T = 'Tank temp' }");
    assert_column(&record, "time", &[0.0, 60.0, 120.0, 180.0]);
    assert_column(&record, "m", &[1.0, NONE, 1000.0, 2.0]);
    assert_column(&record, "T", &[20.5, NONE, NONE, 21.5]);
    assert_column(&record, "y", &[-1.0, 2.0, 3.0, NONE]);

    let record = read("Date Time u y\n4/17/2024 1:00 PM -10 2\n4/17/2024 1:01 PM No Data 4\n", "u y", "");
    assert_column(&record, "time", &[0.0, 60.0]);
    assert_column(&record, "u", &[-10.0, NONE]);
    assert_column(&record, "y", &[2.0, 4.0]);
    assert_column(&read("# time u y\n0\t\t2\n1\t3\t4\n", "u y", ""), "y", &[2.0, 4.0]);
}

#[test]
fn the_long_layout_merges_tags_in_any_order() {
    let mut text = String::from("Tags,u,y\nName;Time;Value;Unit;Quality\n");
    text.extend((0..6000).map(|time| format!("other;{time};1;V;Good\n")));
    text += "y;0;1;°C;GOOD\nu;0;7;;Good\ny;10;9;°C;Bad\ny;5;2;°C;Good\ny;5;2,5;°C;Good\nu;15;8;;0\ny;20;3,5;°C;192\n";
    let record = read(text, "!u y:degC", "");
    assert_column(&record, "time", &[0.0, 5.0, 5.0, 20.0]);
    assert_column(&record, "u", &[7.0, NONE, NONE, NONE]);
    assert_column(&record, "y", &[1.0, 2.0, 2.5, 3.5]);
    assert_eq!(record.form.unused, ["other"]);
    assert!(record.left_out[0].starts_with("2 readings whose quality"));
    assert_refused("tag,time,value\nTT-1,0,1\n", "y", "columns.y = 'TT-2'", &["no tag `TT-2`", "`TT-1`"]);
    assert_refused("tag,time,value,unit\ny,0,1,K\ny,1,1,bar\n", "y", "", &["data:3", "does not convert"]);
}

#[test]
fn a_quality_column_speaks_of_the_tag_that_it_follows() {
    let rows = "0,1,Good,5,192\n1,2,Bad,6,192\n2,3,\"Good, Non-specific\",7,0\n3,,Bad,8,192\n";
    for header in ["u [K],u Quality,y,y.Quality", "u,Quality,y,Quality"] {
        let record = read(format!("time,{header}\n{rows}"), "u y", "");
        assert_column(&record, "u", &[1.0, NONE, 3.0, NONE]);
        assert_column(&record, "y", &[5.0, 6.0, NONE, 8.0]);
        assert!(record.left_out[0].starts_with("2 readings whose quality") && record.form.unused.is_empty());
    }
    for text in [
        "time\ty Quality\tu\ty\tu Quality\n0\tBad\t1\t5\tGood\n1\tGood\t2\t6\tBad\n",
        "time,Quality,u,Quality,y\n0,Good,1,Bad,5\n1,Bad,2,Good,6\n",
        "time,u,Unit,Quality,y,Unit,Quality\n0,1,K,216,5,K,0\n1,2,K,64,6,K,OK\n",
        "time,u,u quality,y,y quality\n0,1,,5,Bad\n1,2,Bad,6,\n2,,Good,,Good\n",
    ] {
        let record = read(text, "u y", "");
        let read = |name| Vec::from_iter(record.column(name).unwrap().values[..2].iter().map(|value| !value.is_nan()));
        assert_eq!([read("u"), read("y")], [[true, false], [false, true]], "{text}");
    }
    assert_column(&read("time,y,y quality\n0,5,0.98\n1,6,0.97\n", "y", ""), "y", &[5.0, 6.0]);
    assert_column(&read("time,y,y quality\n0,5,\n1,6,Bad\n", "y", ""), "y", &[5.0, NONE]);
    assert_column(&read("time,y,Status\n0,5,Running\n1,6,Error\n", "y", ""), "y", &[5.0, 6.0]);
}

#[test]
fn a_hundred_thousand_variables_can_be_wanted() {
    let names: String = (0..100_000).map(|index| format!("cell[{index}].T ")).collect();
    assert_column(&read("time,cell[99999].T\n0,1\n", &names, ""), "cell[99999].T", &[1.0]);
    assert_column(&read("time\n0\n0,5\n", &names, ""), "time", &[0.0, 0.5]);
}
