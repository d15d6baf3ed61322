//! Exchangers with ports, against the exchanger alone and against closed forms.

use crate::folder::{Folder, assert_near, column};

/// A brine with a bypass, against water. The losses are given, so that the split has a closed form.
const COOLER: &str = "model Cooler
  parameter Pipework.Medium brine(fluid = Plates.Fluid.propylene_glycol, fraction = 0.3);
  input Plates.Temperature T_hot_in, T_cold_in;
  input Plates.Flow m_hot, m_cold;
  input Real opening;
  Pipework.Supply pump(medium = brine, T = T_hot_in, m = m_hot), mains(T = T_cold_in, m = m_cold);
  Pipework.KIND pack(medium_hot = brine, plates = 41, area = 90, friction_correlation = false, Lambda_hot = 1e6);
  Pipework.Valve bypass(medium = brine, opening = opening, Kv = 36);
  Pipework.Drain load(medium = brine), sewer;
  Pipework.Thermometer sensor(medium = brine, tau = 20, offset = 0.5);
  output Real T_hot_out = pack.T_hot_out, T_cold_out = sewer.T, mixed = load.T, read = sensor.T, round = bypass.m;
  output Real given = m_hot*(Pipework.enthalpy(brine, T_hot_in) - Pipework.enthalpy(brine, mixed)), taken = pack.heat_cold;
equation
  connect(pump.outlet, pack.hot_in); connect(pump.outlet, bypass.inlet);
  connect(pack.hot_out, load.inlet); connect(bypass.outlet, load.inlet); connect(sensor.inlet, load.inlet);
  connect(mains.outlet, pack.cold_in); connect(pack.cold_out, sewer.inlet);
end Cooler;";
const HEADER: &str = "time,T_hot_in,T_cold_in,m_hot,m_cold,opening";

fn cooler(kind: &str, rows: &str) -> Folder {
    Folder::with(&[("m.mo", &COOLER.replace("KIND", kind)), ("data.csv", &format!("{HEADER}\n{rows}\n"))])
}

#[test]
fn with_its_bypass_shut_an_exchanger_with_ports_is_the_one_without() {
    for (kind, alone) in [("Exchanger", "PlateExchanger"), ("StaticExchanger", "StaticPlateExchanger")] {
        let folder = cooler(kind, "0,340,290,4,5,0\n100,350,285,2,6,0\n300,330,295,5,3,0");
        let settings = "plates=41,area=90,friction_correlation=false,Lambda_hot=1e6,fluid_hot=3,fraction_hot=0.3";
        let [ported, alone] = ["m.mo data.csv".into(), format!("{alone} data.csv --set {settings}")]
            .map(|words: String| folder.text(&format!("simulate {words}")));
        for name in ["T_hot_out", "T_cold_out"] {
            column(&ported, name)
                .iter()
                .zip(column(&alone, name))
                .for_each(|(got, wanted)| assert_near(got, wanted, 5e-3));
        }
    }
}

#[test]
fn a_flow_divides_by_the_losses_and_mixes_without_losing_heat() {
    // At one temperature the density cancels: the valve takes share·Kv·√Λ/36000 times what the pack does.
    let folder = cooler("StaticExchanger", "0,300,300,6,5,1\n1,300,300,6,5,0.5\n2,345,290,6,5,0.7\n3,345,290,0,5,0.7");
    for (rangeability, half_open) in [(1.0, 0.5), (25.0, 0.2)] {
        let result = folder.text(&format!("simulate m.mo data.csv --set bypass.rangeability={rangeability}"));
        let [round, given, taken] = ["round", "given", "taken"].map(|name| column(&result, name));
        for (row, share) in [1.0, half_open].into_iter().enumerate() {
            assert_near(&(round[row] / (6.0 - round[row])), share, 1e-4);
        }
        assert_near(&(given[2] / taken[2]), 1.0, 1e-3);
        assert_near(&round[3], 0.0, 1e-9);
    }
}

#[test]
fn a_thermometer_lags_behind_the_mixture() {
    let folder = cooler("StaticExchanger", "0,340,290,4,5,0.5\n10,350,290,4,5,0.5\n40,350,290,4,5,0.5");
    let result = folder.text("simulate m.mo data.csv --hold previous");
    let [mixed, read] = ["mixed", "read"].map(|name| column(&result, name));
    assert_near(&read[0], mixed[0] + 0.5, 1e-4);
    assert_near(&read[2], mixed[2] + 0.5 - (mixed[2] - mixed[0]) * f64::exp(-1.5), 1e-3);
}

#[test]
fn a_supply_takes_a_volume_flow_at_its_mediums_density() {
    let folder = cooler("StaticExchanger", "");
    folder.write(
        "data.csv",
        format!("{}\n0,343.15,343.15,18,5,1\n1,343.15,343.15,18,5,1\n", HEADER.replace("m_hot", "m_hot [m3/h]")),
    );
    // Half goes round. Melinder gives 994.494 kg/m³ at 70 °C.
    assert_near(&column(&folder.text("simulate m.mo data.csv"), "round")[0], 0.0025 * 994.494, 1e-3);
}

#[test]
fn an_opening_in_per_cent_is_not_taken_for_an_open_valve() {
    let run = cooler("StaticExchanger", "0,340,290,4,5,30").run("simulate m.mo data.csv");
    assert!(run.code == 2 && run.stderr.contains("from 0 to 1") && run.stderr.contains("data.csv:2"), "{run:?}");
}

#[test]
fn ports_of_different_media_cannot_be_joined() {
    let folder = cooler("StaticExchanger", "0,340,290,4,5,0");
    folder.write("m.mo", folder.read("m.mo").replace("bypass(medium = brine,", "bypass("));
    let run = folder.run("simulate m.mo data.csv");
    assert!(run.code == 2 && run.stderr.contains("bypass.inlet") && run.stderr.contains("`fluid`"), "{run:?}");
}
