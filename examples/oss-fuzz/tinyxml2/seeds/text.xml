<p><!-- a comment -->salt &amp; pepper</p>
