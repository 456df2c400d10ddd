"""Writing DICOM objects that join the study of their source images, as `derived` sets up."""
