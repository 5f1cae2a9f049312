//! Keeps text from being more than text in a chat: no mention, no link, no new line.

use fitout_spec::Escaped;

/// A space without width, which ends whatever a chat would have recognised.
const BREAK: char = '\u{200b}';

pub fn defuse(text: &str) -> String {
    let (text, mut safe) = (Escaped(text).to_string(), String::new());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('&', _) => safe.push_str("&amp;"),
            ('<', _) => safe.push_str("&lt;"),
            ('>', _) => safe.push_str("&gt;"),
            (':', Some('/')) => safe.push_str("[:]"),
            ('@' | '#', _) | (']', Some('(')) => safe.extend([c, BREAK]),
            // Chats link a bare domain too, which nothing tells from a field's name.
            ('.' | '。' | '．' | '｡', Some(next)) if next.is_alphabetic() => safe.extend([c, BREAK]),
            _ => safe.push(c),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_and_links_are_broken_and_addresses_are_not() {
        for (text, shown) in [
            ("<!channel> <@U1> @here #ops", "&lt;!channel&gt; &lt;@|U1&gt; @|here #|ops"),
            ("https://a.example/x www.a.example", "https[:]//a.|example/x www.|a.|example"),
            ("[a](//b) me@a.example &lt;\nb", "[a]|(//b) me@|a.|example &amp;lt;\\nb"),
            ("IamRole/a arn:aws:iam::1:user/b 1.34. So", "IamRole/a arn:aws:iam::1:user/b 1.34. So"),
        ] {
            assert_eq!(defuse(text).replace(BREAK, "|"), shown);
        }
    }
}
