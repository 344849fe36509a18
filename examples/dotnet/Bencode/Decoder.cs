using System.Text;

namespace Bencode;

/// <summary>Reads BitTorrent's encoding: i42e, 4:spam, l...e and d...e. It has a planted bug.</summary>
public ref struct Decoder(ReadOnlySpan<byte> input)
{
    const int DeepestNesting = 32;

    ReadOnlySpan<byte> rest = input;

    /// <exception cref="FormatException">The input is not one well-formed value.</exception>
    public static object Decode(ReadOnlySpan<byte> input)
    {
        var decoder = new Decoder(input);
        var value = decoder.ReadValue(0);
        if (!decoder.rest.IsEmpty)
            throw new FormatException("something follows the value");
        return value;
    }

    object ReadValue(int depth)
    {
        if (depth > DeepestNesting)
            throw new FormatException("the value is nested too deeply");
        if (Skip('i'))
            return Skip('-') ? -ReadNumber('e') : ReadNumber('e');
        if (Skip('l'))
        {
            var list = new List<object>();
            while (!Skip('e'))
                list.Add(ReadValue(depth + 1));
            return list;
        }
        if (Skip('d'))
        {
            var dictionary = new Dictionary<string, object>();
            while (!Skip('e'))
                dictionary[ReadString()] = ReadValue(depth + 1);
            return dictionary;
        }
        return ReadString();
    }

    string ReadString()
    {
        var length = ReadNumber(':'); // the bug: a long number overflows, and may be negative
        if (length > rest.Length)
            throw new FormatException("the string is cut short");
        var text = Encoding.UTF8.GetString(rest[..length]);
        rest = rest[length..];
        return text;
    }

    int ReadNumber(char end)
    {
        var number = 0;
        do
        {
            if (rest.IsEmpty || rest[0] < '0' || rest[0] > '9')
                throw new FormatException("a digit is missing");
            number = 10 * number + rest[0] - '0';
            rest = rest[1..];
        } while (!Skip(end));
        return number;
    }

    bool Skip(char mark)
    {
        if (rest.IsEmpty || rest[0] != mark)
            return false;
        rest = rest[1..];
        return true;
    }
}
