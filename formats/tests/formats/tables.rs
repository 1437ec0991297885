use sarek::Scalar;
use sarek::ScalarType::{self, BF16, F16, F32, F64, I8, U64};
use spoc_formats::csv::{self, Options, Table};

use crate::{GO_ON, doubles, element, extremes, file_with, numbers, values, written};

fn read(text: &[u8], options: &Options) -> Result<Table, String> {
    csv::read(file_with(text), F64, options, &GO_ON).map_err(|error| error.to_string())
}

fn rows(text: &str, options: &Options) -> Vec<Vec<f64>> {
    let table = read(text.as_bytes(), options).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    numbers(F64, &table.bytes).chunks(table.cols as usize).map(<[f64]>::to_vec).collect()
}

#[test]
fn each_way_of_saving_gives_the_same_values() {
    let texts = [
        "time,height\n1,2.5\n2,-40\n",
        "\u{feff}time,height\r\n1,2.5\r\n2,-40",
        "time;height\n1;2,5\n2;-40\n",
        "time\theight\ns\tm\n1\t2.5\n2\t-40\n",
        "# a comment\n1  2.5\n2  -4e1\n",
        "name,time,height\n\"Smith, Ann\",1,2.5\nBob,2,-40\n",
        ",time,height\n0,1,2.5\n1,2,-40\n",
    ];
    for text in texts {
        assert_eq!(rows(text, &Options::default()), [[1.0, 2.5], [2.0, -40.0]], "{text:?}");
    }
}

#[test]
fn a_missing_value_keeps_its_place_and_is_noted() {
    let table = read(b"x\n1.5\n\nNA\n3.0\n", &Options::default()).unwrap();
    assert_eq!(format!("{:?}", numbers(F64, &table.bytes)), "[1.5, NaN, NaN, 3.0]");
    assert!(table.notes.concat().contains("loaded as NaN"), "{:?}", table.notes);
}

#[test]
fn a_doubt_is_refused_until_an_option_settles_it() {
    let text = "a;b\n1.234;2\n";
    let refusal = read(text.as_bytes(), &Options::default()).err().unwrap();
    assert!(refusal.contains("`1.234` on line 2") && refusal.contains("~decimal"), "{refusal}");
    assert_eq!(rows(text, &Options { decimal: Some(','), ..Options::default() }), [[1234.0, 2.0]]);
    assert_eq!(rows(text, &Options { decimal: Some('.'), ..Options::default() }), [[1.234, 2.0]]);
}

#[test]
fn columns_come_in_the_order_asked_for() {
    let options = Options { columns: vec!["C".into(), "a".into()], ..Options::default() };
    assert_eq!(rows("a,b,c\n1,2,3\n", &options), [[3.0, 1.0]]);
}

#[test]
fn every_float_that_is_written_reads_back_the_same() {
    // Multiples of an odd constant spread over all the bit patterns.
    let patterns = (1..=3000_u64).map(|number| f64::from_bits(number.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    let data = doubles(&patterns.filter(|value| value.is_finite()).take(2400).collect::<Vec<_>>());
    for separator in [b',', b'\t'] {
        let text = written(|file| csv::write(file, separator, values(&element(F64), &[800, 3], &data), &GO_ON));
        let table = read(&text.unwrap(), &Options::default()).unwrap();
        assert_eq!((table.rows, table.cols), (800, 3));
        assert!(table.bytes == data);
    }
}

fn column_as(ty: ScalarType, cell: &str) -> Result<(f64, String), String> {
    let table = csv::read(file_with(format!("x\n{cell}\n").as_bytes()), ty, &Options::default(), &GO_ON);
    table.map(|table| (numbers(ty, &table.bytes)[0], table.notes.concat())).map_err(|error| error.to_string())
}

#[test]
fn every_type_and_every_float_of_16_bits_reads_back_the_same() {
    let all_of = |ty| {
        let numbers = (0..=u16::MAX).filter(|bits| !Scalar { ty, bits: (*bits).into() }.to_f64().is_nan());
        (ty, numbers.flat_map(u16::to_le_bytes).collect())
    };
    for (ty, data) in ScalarType::ALL.map(|ty| (ty, extremes(ty))).into_iter().chain([F16, BF16].map(all_of)) {
        let shape = [(data.len() / ty.bytes() / 2) as u64, 2];
        let text = written(|file| csv::write(file, b',', values(&element(ty), &shape, &data), &GO_ON)).unwrap();
        let table = csv::read(file_with(&text), ty, &Options::default(), &GO_ON).unwrap();
        assert!(table.bytes == data && !table.notes.concat().contains("digits"), "{ty}: {:?}", table.notes);
    }
}

#[test]
fn a_number_beyond_its_type_is_refused() {
    for (ty, cell) in [(I8, "128"), (U64, "-1"), (U64, "18446744073709551616"), (F64, "1e309"), (F16, "-1e309")] {
        assert!(column_as(ty, cell).unwrap_err().ends_with(&format!("which is no `{ty}`")), "{cell}");
    }
    for (ty, cell) in [(F16, "65520"), (BF16, "-1e39"), (F32, "3.4028236e38"), (F32, "-1e300")] {
        let ending = format!("which is no `{ty}`; annotate it as a `float64 vector`");
        assert!(column_as(ty, cell).unwrap_err().ends_with(&ending), "{cell}");
    }
    assert_eq!(column_as(F32, "-3.4028235e38").unwrap().0, f64::from(f32::MIN));
    assert_eq!(column_as(F32, "-Infinity").unwrap().0, f64::NEG_INFINITY);
    assert!(column_as(F64, "18446744073709551615").unwrap().1.ends_with("annotate it as a `uint64 vector`"));
}

#[test]
fn a_narrow_float_is_rounded_once() {
    let cells = ["2049", "2049.00000000000000001", "-2050.99999999999999999", "2051", "65519.99999999999999"];
    assert_eq!(cells.map(|cell| column_as(F16, cell).unwrap().0), [2048.0, 2050.0, -2050.0, 2052.0, 65504.0]);
    assert!(column_as(F16, "2049").unwrap().1.contains("more digits than `float16` holds"));
}
