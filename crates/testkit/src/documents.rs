//! Small documents, made from nothing.

/// Each page has lines of plain letters. One with no text is a grey image, as a scan is.
pub fn pdf(pages: &[impl AsRef<str>]) -> Vec<u8> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let stream = |entries: &str, data: &str| {
        format!("<< {entries} /Length {} >>\nstream\n{data}\nendstream", data.len())
    };
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
        stream(
            "/Subtype /Image /Width 64 /Height 64 /ColorSpace /DeviceGray /BitsPerComponent 8",
            &"0z".repeat(2048),
        ),
    ];
    for text in pages {
        let lines: String = text.as_ref().lines().map(|line| format!("({line}) Tj T* ")).collect();
        let (resources, content) = match lines.is_empty() {
            true => ("/XObject << /I 4 0 R >>", "612 0 0 792 0 0 cm /I Do".to_owned()),
            false => ("/Font << /F 3 0 R >>", format!("BT /F 10 Tf 12 TL 50 740 Td {lines}ET")),
        };
        let next = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << {resources} >> /Contents {next} 0 R >>"
        ));
        objects.push(stream("", &content));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let (count, start) = (objects.len() + 1, file.len());
    format!(
        "{file}xref\n0 {count}\n{table}trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n"
    )
    .into()
}
