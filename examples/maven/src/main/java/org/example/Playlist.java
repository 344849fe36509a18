package org.example;

import java.text.ParseException;
import java.util.ArrayList;
import java.util.List;

/** Reads a playlist, which has a command on each line. It has a bug for the fuzzer to find. */
public final class Playlist {
  private final List<String> tracks = new ArrayList<>();

  public static List<String> parse(String text) throws ParseException {
    Playlist playlist = new Playlist();
    String[] lines = text.split("\n");
    for (int number = 0; number < lines.length; number++) {
      String line = lines[number].trim();
      if (!line.isEmpty() && !line.startsWith("#")) {
        playlist.apply(line.split(" ", 2), number);
      }
    }
    return playlist.tracks;
  }

  private void apply(String[] words, int number) throws ParseException {
    switch (words[0]) {
      case "play":
        if (words.length < 2) {
          throw new ParseException("play needs a track", number);
        }
        tracks.add(words[1]);
        break;
      case "clear":
        tracks.clear();
        break;
      case "again":
        tracks.add(tracks.get(tracks.size() - 1));
        break;
      default:
        throw new ParseException("unknown command " + words[0], number);
    }
  }
}
