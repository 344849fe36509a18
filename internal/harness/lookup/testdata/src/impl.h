struct path_impl {
  int length;
};
